# The programs that measure.py runs. `ninja live-bench` builds them, the command and the Python module.
live_targets = [command]
# Its copy of the library stays hidden, or the Python module would bind to it.
live_targets += shared_module('endless_port', 'endless_port.cpp', name_prefix: '', link_args: '-Wl,--exclude-libs,ALL',
                              dependencies: [internal_dep, dpdk_dep], build_by_default: false)
live_targets += executable('drain', 'drain.cpp', dependencies: rocerx_dep, build_by_default: false)
live_targets += executable('baseline_receiver', 'baseline_receiver.cpp', include_directories: test_includes,
                           link_with: baselines, dependencies: [internal_dep, dependency('libisal')],
                           build_by_default: false)
live_targets += executable('latency', 'latency.cpp', dependencies: internal_dep, build_by_default: false)
alias_target('live-bench', live_targets, get_variable('python_module', []))
