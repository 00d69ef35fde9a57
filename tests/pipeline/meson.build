# Optimised, because the property tests build and compare many frames.
rig = static_library('rig', 'rig.cpp', 'model.cpp', include_directories: test_includes, dependencies: internal_dep,
                     override_options: ['optimization=1'])
rig_dep = declare_dependency(link_with: rig, include_directories: test_includes, dependencies: internal_dep)
unit_deps += [rig_dep, meson.get_compiler('cpp').find_library('rapidcheck')]
unit_sources += files('checks_test.cpp', 'connected_test.cpp', 'property_test.cpp', 'slots_test.cpp',
                      'streaks_test.cpp')
