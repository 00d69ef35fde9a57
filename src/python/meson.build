# The distribution's interpreter, which its python3-numpy serves. With build/src/python on PYTHONPATH the package can
# be imported without installing it.
python = import('python').find_installation('/usr/bin/python3')

# Meson's own choice below /usr/local is a folder that Debian's interpreter does not search.
package_dir = python.get_install_dir(pure: false)
if get_option('python.platlibdir') == ''
  list_sites = 'import site; print(*reversed(site.getsitepackages()))'
  foreach site : run_command(python, '-c', list_sites, check: true).stdout().split()
    package_dir = site.startswith(get_option('prefix') / 'lib') ? site : package_dir
  endforeach
endif
package_dir = package_dir / 'rocerx'

binding_sources = files('binding.cpp')
subdir('rocerx')
install_data('examples/drain.py', 'examples/plot_acquisition.py',
             install_dir: get_option('datadir') / 'rocerx' / 'examples')
