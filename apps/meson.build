command_sources += files('main.cpp')
foreach folder : ['recv', 'send', 'inspect', 'doctor', 'packaging']
  subdir(folder)
endforeach
