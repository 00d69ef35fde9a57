# An RC sender like fpga-network-stack or Coyote, which WRITEs round a ring of host memory.
streams:
  - name: ring
    transport: rc
    qpn: 2
    peer_qpn: 17                 # the sender's QPN, where ACKs go
    path_mtu: 4096
    rkey: 0x1234
    address: 0x100000000         # the sender sees buffers x buffer_size bytes from here
    buffer_size: 4 MiB
    buffers: 8
