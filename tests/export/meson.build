unit_sources += files('metrics_test.cpp', 'recorder_test.cpp')
export_bench_sources = files('recorder_bench.cpp')
