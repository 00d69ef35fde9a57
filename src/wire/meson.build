sources += files('address.cpp', 'builder.cpp')
