targets = {'frames': 'frames.cpp', 'streams': 'streams.cpp', 'captures': 'captures.cpp', 'hex': 'captures.cpp',
           'config': 'config.cpp'}
if get_option('fuzz')
  foreach name, source : targets
    executable(name, source, dependencies: rig_dep, link_args: '-fsanitize=fuzzer', build_by_default: false)
  endforeach
else
  # Never built: it gives the linter these files' flags.
  static_library('fuzz-targets', 'frames.cpp', 'streams.cpp', 'captures.cpp', 'config.cpp', dependencies: rig_dep,
                 build_by_default: false)
endif
