unit_sources += files('kernels_test.cpp')
kernel_bench_sources = files('kernels_bench.cpp')
