# An RC sender like SLAC's surf: each SEND has an immediate with a channel and a position, and RNR NAKs are its flow
# control. With several channels on one QP, use `buffer_size` instead, which lists each message with its immediate.
streams:
  - name: frames
    transport: rc
    qpn: 2
    peer_qpn: 17
    path_mtu: 4096
    message_size: 4096
    messages_per_buffer: 1024      # make the sender wrap its position at this count
    placement: immediate
    counter: {shift: 8, bits: 24}  # the position lies above 8 bits of channel
    rnr_timer: 7                   # while we hold every buffer, ask the sender to wait 0.12 ms
