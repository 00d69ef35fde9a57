command_sources += files('dry_run.cpp', 'inspect.cpp', 'json_lines.cpp', 'judge.cpp', 'ordered_lines.cpp')
command_deps += dependency('nlohmann_json')
