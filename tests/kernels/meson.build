kernel_bench_sources = []
