sources += files('affinity.cpp', 'doorbell.cpp', 'live.cpp', 'memory.cpp', 'monitor.cpp', 'player.cpp', 'pool.cpp',
                 'receiver.cpp', 'replay.cpp', 'stream.cpp')
