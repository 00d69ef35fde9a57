test_includes = include_directories('.')
unit_deps = [internal_dep, dependency('gtest', main: true), dependency('gmock'), dependency('zlib')]

# Each folder adds its GoogleTest files to unit_sources; test_units.py runs the result.
unit_sources = []
foreach folder : ['kernels', 'pipeline', 'config', 'diagnose', 'dpdk', 'export', 'receiver', 'bench', 'fuzz']
  subdir(folder)
endforeach
executable('unit-tests', unit_sources, include_directories: test_includes, dependencies: unit_deps,
           override_options: ['optimization=0'])
