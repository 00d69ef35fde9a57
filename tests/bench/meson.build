# Built on request only: the baselines take this CPU's instructions.
baselines = static_library('baselines', 'baselines.cpp', cpp_args: ['-march=native', '-O3'], build_by_default: false,
                           include_directories: [includes, test_includes], dependencies: dpdk_dep)
executable('rocerx-bench', 'cores_bench.cpp', 'harness.cpp', 'main.cpp', 'path_bench.cpp', kernel_bench_sources,
           get_variable('export_bench_sources', []), include_directories: test_includes, link_with: baselines,
           dependencies: [traffic_dep, dependency('benchmark'), dependency('libisal')], build_by_default: false)
subdir('live')
