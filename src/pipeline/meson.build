sources += files('crew.cpp', 'header_memo.cpp', 'pipeline.cpp', 'stream.cpp', 'stream_suspects.cpp', 'suspects.cpp')
