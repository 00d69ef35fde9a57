sources += files('filter.cpp', 'neighbours.cpp', 'replies.cpp', 'responder.cpp')
