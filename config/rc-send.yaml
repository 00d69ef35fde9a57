# An RC sender like 100G-verilog-RoCEv2-lite: SENDs of any length, an ACK asked for on every packet, and ARP to find us.
# It takes a CNP for an error, so `cnp` stays off.
ports:
  - name: nic
    ip: 192.0.2.2                # ARP is answered for this address

streams:
  - name: events
    transport: rc
    qpn: 2
    peer_qpn: 256                # the sender's QPN, where ACKs go; no RC packet carries it
    path_mtu: 4096
    buffer_size: 4 MiB
    buffers: 8
    # No first_psn: the sender keeps its QP open when the host restarts, and we go on from wherever it is.
