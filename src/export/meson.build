sources += files('metrics.cpp', 'report.cpp')
library_deps += [dependency('nlohmann_json'), dependency('liburing'), dependency('prometheus-cpp-pull')]
