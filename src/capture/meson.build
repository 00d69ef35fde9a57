sources += files('hex_source.cpp', 'output_file.cpp', 'pcap_source.cpp', 'pcapng_source.cpp', 'reader.cpp',
                 'writer.cpp')
library_deps += [dependency('libpcap'), dependency('zlib')]
