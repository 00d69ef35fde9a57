sources += files('kernel.cpp', 'portable.cpp')
library_deps += dependency('libisal')

if host_machine.cpu_family() == 'x86_64'
  sources += files('multipliers.cpp')
  # Only these files may use more than the baseline CPU; kernel.cpp checks the same features before it offers one.
  instruction_sets = {
    'sse': ['-msse4.1', '-mpclmul'],
    'avx2': ['-mavx2', '-mpclmul', '-mvpclmulqdq', '-mprfchw'],
    'avx512': ['-mavx512f', '-mavx512bw', '-mavx512vl', '-mbmi2', '-mpclmul', '-mvpclmulqdq', '-mprfchw'],
  }
  foreach name, flags : instruction_sets
    parts += static_library('rocerx-' + name, name + '.cpp', include_directories: includes, cpp_args: flags)
  endforeach
endif
