# UD senders that give no usable sequence, such as one whose PSN never changes. Messages are kept in the order in which
# they arrive, so a lost one leaves no hole; each buffer's `unplaced_loss` says what is known of it.
streams:
  - name: samples                # messages of one size, in slots
    transport: ud
    qpn: 2
    qkey: 0x11111111
    message_size: 512
    messages_per_buffer: 8192
    placement: arrival

  - name: events                 # messages of any length, back to back, each listed with its sender
    transport: ud
    qpn: 3
    qkey: 0x11111111
    buffer_size: 1 MiB
    timeout_ms: 100              # deliver a partly filled buffer after this much silence
