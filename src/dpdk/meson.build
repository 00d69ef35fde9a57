sources += files('describe.cpp', 'eal_arguments.cpp', 'interface.cpp', 'plan.cpp', 'sizing.cpp', 'steering.cpp')
dpdk_sources += files('burst.cpp', 'device.cpp', 'eal.cpp', 'engine.cpp', 'flow.cpp', 'interrupt_gate.cpp', 'lane.cpp',
                      'messages.cpp', 'pool.cpp', 'port.cpp', 'port_watch.cpp', 'ring.cpp', 'telemetry.cpp',
                      'transmitter.cpp', 'virtual_link.cpp', 'workers.cpp')

# A virtual link calls its driver directly. A static DPDK names every driver already.
if not get_option('static_dpdk')
  library_deps += meson.get_compiler('cpp').find_library('rte_net_ring', dirs: dpdk_dep.get_variable('libdir'))
endif
