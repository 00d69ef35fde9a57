sources += files('document.cpp', 'emit.cpp', 'keys.cpp', 'load.cpp', 'memory_limit.cpp', 'rules.cpp', 'table.cpp',
                 'text.cpp', 'values.cpp')
library_deps += dependency('yaml-cpp')
