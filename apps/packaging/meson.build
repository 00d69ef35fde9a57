# What `meson install` gives beside the command and the library.
if not meson.is_subproject()
  root = meson.project_source_root()
  data = get_option('datadir') / 'rocerx'
  install_subdir(root / 'include/rocerx', install_dir: get_option('includedir'))
  install_subdir(root / 'config', install_dir: data / 'pipelines', strip_directory: true)
  install_subdir(root / 'apps/examples', install_dir: data)
  install_subdir(root / 'docs', install_dir: get_option('datadir') / 'doc/rocerx', strip_directory: true)

  # Requiring libdpdk, instead of copying its flags, lets `pkg-config --static` keep its drivers by whole-archive.
  required = [dpdk_dep]
  foreach dep : library_deps
    if dep.type_name() == 'pkgconfig' and dep.name() != 'nlohmann_json'  # which has no code to link
      required += dep
    endif
  endforeach
  import('pkgconfig').generate(name: 'rocerx', description: 'A software RoCEv2 receive stack on DPDK',
                               libraries: ['-L${libdir}', '-lrocerx', '-pthread'], requires: required,
                               install_dir: get_option('libdir') / 'pkgconfig')

  prefix = get_option('prefix')
  values = {
    'version': meson.project_version(),
    'bindir': prefix / get_option('bindir'),
    'static_dpdk': get_option('static_dpdk') ? 'ON' : 'OFF',
    'dpdk_pkgconfig_dir': dpdk_dep.get_variable(pkgconfig: 'pcfiledir', default_value: ''),
    'includedir_from_libdir': run_command('realpath', '-ms', '--relative-to', prefix / get_option('libdir'),
                                          prefix / get_option('includedir'), check: true).stdout().strip(),
  }
  foreach file : ['rocerxConfig.cmake', 'rocerxConfigVersion.cmake']
    configure_file(input: file + '.in', output: file, configuration: values,
                   install_dir: get_option('libdir') / 'cmake/rocerx')
  endforeach
  configure_file(input: 'rocerx@.service.in', output: 'rocerx@.service', configuration: values,
                 install_dir: 'lib/systemd/system')
endif
