# A UD sender that puts a header with a message count ahead of its samples. This is the safest way to place data: the
# count says where each message belongs, whether the PSN counts on, restarts or never changes.
streams:
  - name: digitiser
    transport: ud
    qpn: 2
    qkey: 0x11111111
    message_size: 1024           # the samples alone; a packet carries 8 + 1024 bytes
    messages_per_buffer: 4096
    placement: counter
    counter:
      offset: 0                  # of the count in the payload
      width: 8
      byte_order: little
      first: 0                   # the count of an acquisition's first message
      strip: 8                   # keep the header out of the buffer
