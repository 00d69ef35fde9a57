project('rocerx', 'cpp', version: '0.1.0', meson_version: '>=0.61',
        default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2'])

# Designated initialisers leave members at their defaults on purpose, and nobody replaces our functions at link time.
add_project_arguments('-Wno-missing-field-initializers', '-fno-semantic-interposition',
                      '-DROCERX_VERSION="@0@"'.format(meson.project_version()),
                      language: 'cpp')

if meson.is_subproject() and get_option('optimization') in ['0', 'g']
  # A subproject inherits its parent's level, and a debug build of the host must still keep up with the link.
  add_project_arguments('-O2', language: 'cpp')
endif

public_includes = include_directories('include')
includes = [public_includes, include_directories('src')]
dpdk_dep = dependency('libdpdk', version: '>=21.11', static: get_option('static_dpdk'), include_type: 'system')

# Each folder adds to these. Only dpdk_sources are compiled with DPDK's headers in reach.
sources = []
dpdk_sources = []
parts = []  # static libraries that need compiler flags of their own
library_deps = [dependency('threads'), dependency('fmt')]
foreach folder : ['kernels', 'wire', 'placement', 'transport', 'pipeline', 'config', 'capture', 'diagnose', 'dpdk',
                  'export', 'receiver']
  subdir('src' / folder)
endforeach

parts += static_library('rocerx-dpdk', dpdk_sources, include_directories: includes,
                        dependencies: [library_deps, dpdk_dep])
library = static_library('rocerx', sources, include_directories: includes, dependencies: library_deps,
                         link_whole: parts, install: true)

dpdk_link_dep = dpdk_dep.partial_dependency(link_args: true, links: true)
rocerx_dep = declare_dependency(link_with: library, include_directories: public_includes,
                                dependencies: [library_deps, dpdk_link_dep])
internal_dep = declare_dependency(include_directories: includes, dependencies: rocerx_dep)
meson.override_dependency('rocerx', rocerx_dep)

command_sources = []
command_deps = [internal_dep, dependency('CLI11')]
subdir('apps')
command = executable('rocerx', command_sources, include_directories: 'apps', dependencies: command_deps, install: true)

if get_option('python')
  subdir('src/python')
endif
if get_option('tests')
  subdir('tests')
endif
