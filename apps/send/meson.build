# The generator knows neither DPDK nor the command line, so benchmarks and tests can use it.
traffic = static_library('rocerx-traffic',
                         files('traffic.cpp', 'traffic_faults.cpp', 'traffic_generator.cpp', 'traffic_pattern.cpp',
                               'traffic_requester.cpp', 'traffic_route.cpp', 'traffic_source.cpp',
                               'traffic_stencil.cpp'),
                         include_directories: includes, dependencies: dependency('fmt'),
                         gnu_symbol_visibility: 'hidden')
traffic_dep = declare_dependency(link_with: traffic, include_directories: '.', dependencies: internal_dep)

command_sources += files('demo.cpp', 'demo_verifier.cpp', 'options.cpp', 'send.cpp', 'vectors.cpp')
command_deps += traffic_dep
