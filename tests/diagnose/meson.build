unit_sources += files('drop_watch_test.cpp')
