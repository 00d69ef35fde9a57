command_sources += files('console.cpp', 'consumer.cpp', 'files.cpp', 'options.cpp', 'recv.cpp',
                         'status.cpp')
