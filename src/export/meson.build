sources += files('bulk_writer.cpp', 'file.cpp', 'folder_sink.cpp', 'index.cpp', 'metrics.cpp', 'pipe_sink.cpp',
                 'recorder.cpp', 'report.cpp')
library_deps += [dependency('nlohmann_json'), dependency('liburing'), dependency('prometheus-cpp-pull')]
