# The reference workload: an FPGA sends acquisitions of 304128 UD SENDs of 920 bytes at 100 Gb/s.
#
#   rocerx recv -l 0-1 -a 0000:3b:00.0 -- --config radar.yaml --output run1
#
# To keep those EAL options here, and to take only packets that are sent to our address:
#
# eal: [-l, 0-1, -a, "0000:3b:00.0"]
# ports:
#   - {name: nic, device: "0000:3b:00.0", ip: 192.0.2.2}

streams:
  - name: radar
    transport: ud
    qpn: 2                       # the destination QPN and the Q_Key that the FPGA is programmed with
    qkey: 0x11111111
    message_size: 920
    messages_per_buffer: 304128  # one acquisition: 279,797,760 bytes
    buffers: 4
    first_psn: 0                 # the PSN of an acquisition's first packet after a reset
    acquisition_gap_ms: 5        # pauses this long show where acquisitions start, if we join a running sender
