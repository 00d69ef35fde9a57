sources += files('crew.cpp', 'pipeline.cpp', 'stream.cpp', 'stream_suspects.cpp', 'suspects.cpp')
