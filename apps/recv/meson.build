command_sources += files('../commands.cpp', 'console.cpp', 'consumer.cpp', 'files.cpp', 'options.cpp', 'recv.cpp',
                         'status.cpp')
