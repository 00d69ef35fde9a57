unit_sources += files('receiver_test.cpp')

# The examples see only the public headers.
examples = meson.project_source_root() / 'apps/examples'
executable('minimal', examples / 'minimal.cpp', dependencies: rocerx_dep)
executable('host-program', examples / 'host_program.cpp', dependencies: [rocerx_dep, dpdk_dep])
