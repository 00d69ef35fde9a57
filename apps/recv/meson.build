command_sources += files('../commands.cpp')
