command_sources += files('commands.cpp', 'main.cpp')
foreach folder : ['recv', 'send', 'inspect', 'doctor', 'packaging']
  subdir(folder)
endforeach
