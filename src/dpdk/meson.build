dpdk_sources += files('ring.cpp')
