sources += files('kernel.cpp', 'portable.cpp')
library_deps += dependency('libisal')
