command_sources += files('doctor.cpp', 'probes.cpp')
command_deps += dependency('libibverbs')
