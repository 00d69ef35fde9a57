unit_sources += files('config_test.cpp', 'refusal_test.cpp')
