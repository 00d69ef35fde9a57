sources += files('arrival.cpp', 'buffer_state.cpp', 'presence.cpp', 'region.cpp', 'sequenced.cpp', 'timeline.cpp')
