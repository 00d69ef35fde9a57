# A UC sender, such as blue-rdma, whose messages span several packets. A message that loses a packet leaves a hole,
# and those after it keep their slots.
streams:
  - name: spectra
    transport: uc
    qpn: 2
    path_mtu: 1024               # must be the sender's; 1024 fits a link with an MTU of 1500
    message_size: 16 KiB
    messages_per_buffer: 256
    first_psn: 0
    # For a sender that slows down on congestion notifications (blue-rdma does not):
    # peer_qpn: 17
    # cnp: true
