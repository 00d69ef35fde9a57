sources += files('crew.cpp', 'dispatcher.cpp', 'header_memo.cpp', 'pipeline.cpp',
                 'sorter.cpp', 'stream.cpp', 'stream_streaks.cpp', 'stream_suspects.cpp', 'suspects.cpp')
