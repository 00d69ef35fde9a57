# Cameras behind a bridge like Holoscan Sensor Bridge: every packet is a UC WRITE with its own address, a frame's last
# one carries an immediate, and several sensors share the link.
x-camera: &camera
  transport: uc
  path_mtu: 4096
  buffer_size: 4147200           # one frame: 1920 x 1080 x 2 bytes
  buffers: 4                     # the sender writes frame n at address + (n mod 4) x buffer_size
  close_on_immediate: true

streams:
  - <<: *camera
    name: left
    qpn: 2
    rkey: 0x1001
    address: 0x10000000

  - <<: *camera
    name: right
    qpn: 3
    rkey: 0x1002
    address: 0x20000000
