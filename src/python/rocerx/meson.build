python_module = python.extension_module('_native', binding_sources, install: true, install_dir: package_dir,
                        dependencies: [internal_dep, dependency('pybind11'), python.dependency()])
foreach file : ['__init__.py', '_native.pyi', 'buffer.py', 'py.typed', 'receiver.py', 'recording.py']
  configure_file(input: file, output: file, copy: true, install_dir: package_dir)
endforeach
