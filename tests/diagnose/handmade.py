"""Frames, ICRCs and capture files made with zlib and struct alone, so that they share no code with rocerx."""
import ipaddress
import json
import struct
import zlib

from conftest import rocerx

QKEY = 0x11111111
UD_SEND, UC_FIRST, UC_MIDDLE, UC_LAST, UC_WRITE, RC_SEND, ACK, CNP = 0x64, 0x20, 0x21, 0x22, 0x2A, 0x04, 0x11, 0x81
MACS = bytes.fromhex("020000000002020000000001")
ARP = b"\xff" * 6 + MACS[6:] + bytes.fromhex("08060001080006040001020000000001c0000201000000000000c0000202")


def payload(psn, size=64):
    return bytes((psn * 31 + i * 7) % 251 for i in range(size))


def ip_packet(udp, source, destination, tos=0x6A, flags=0x4000, protocol=17):
    addresses = ipaddress.ip_address(source).packed + ipaddress.ip_address(destination).packed
    if ":" in source:
        return struct.pack(">IHBB", 6 << 28 | tos << 20 | 0x12345, len(udp), protocol, 64) + addresses + udp
    header = struct.pack(">BBHHHBBH", 0x45, tos, 20 + len(udp), 0x1234, flags, 64, protocol, 0) + addresses
    total = sum(struct.unpack(">10H", header)) % 0xFFFF
    return header[:10] + struct.pack(">H", 0xFFFF - total) + header[12:] + udp


def variant_fields(ip):
    """Each field that the ICRC masks, as offsets and bits."""
    if ip[0] >> 4 == 6:
        fields, udp = {"tos": {0: 0x0F, 1: 0xF0}, "flow_label": {1: 0x0F, 2: 255, 3: 255}, "ttl": {7: 255}}, 40
    else:
        fields, udp = {"tos": {1: 255}, "ttl": {8: 255}, "ip_checksum": {10: 255, 11: 255}}, 20
    return fields | {"udp_checksum": {udp + 6: 255, udp + 7: 255}, "bth": {udp + 12: 255}}


def crc32c(data, start):
    for byte in data:
        start ^= byte
        for _ in range(8):
            start = start >> 1 ^ 0x82F63B78 * (start & 1)
    return start


def reverse(value, bits):
    return int(f"{value:0{bits}b}"[::-1], 2)


def icrc(link, ip, pad, mistakes=()):
    data = bytearray(ip)
    for name, masks in variant_fields(ip).items():
        unmasked = {name + "_unmasked", "nothing_masked", "ip_unmasked" if name not in ("udp_checksum", "bth") else ""}
        for at, bits in masks.items():
            if not unmasked & set(mistakes):
                data[at] = data[at] & ~bits if "masked_with_zeros" in mistakes else data[at] | bits
    if "ip_id_masked" in mistakes:
        data[4:6] = b"\xff\xff"
    if "pad_left_out" in mistakes:
        data = data[:len(data) - pad]
    lead = b"" if "no_leading_ones" in mistakes else bytes(8) if "leading_zeros" in mistakes else b"\xff" * 8
    data = lead + (link if "ethernet_included" in mistakes else b"") + data
    if "input_bit_order" in mistakes:
        data = bytes(reverse(byte, 8) for byte in data)
    start = 0 if "start_value" in mistakes else 0xFFFFFFFF
    value = crc32c(data, start) if "crc32c" in mistakes else zlib.crc32(data, start ^ 0xFFFFFFFF) ^ 0xFFFFFFFF
    value ^= 0 if "no_final_inversion" in mistakes else 0xFFFFFFFF
    value = reverse(value, 32) if "bit_order" in mistakes else value
    return value.to_bytes(4, "big" if "byte_order" in mistakes else "little")


def roce(psn=0, data=None, opcode=UD_SEND, qpn=2, qkey=QKEY, source_qpn=5, extension=b"", pkey=0xFFFF, vlan=None,
         source="192.0.2.1", destination="192.0.2.2", port=4791, padded=True, version=0, mistakes=(), **ip_fields):
    data = payload(psn) if data is None else data
    pad = -len(data) % 4 * padded
    if opcode >> 5 == 3:
        extension = struct.pack(">II", qkey, source_qpn) + extension
    body = struct.pack(">BBHII", opcode, pad << 4 | version, pkey, qpn, psn) + extension + data + bytes(pad)
    udp = struct.pack(">HHHH", 49152, port, 8 + len(body) + 4, 0) + body + bytes(4)
    ip = ip_packet(udp, source, destination, **ip_fields)[:-4]
    link = MACS + (struct.pack(">HH", 0x8100, vlan) if vlan else b"") + (b"\x86\xdd" if ":" in source else b"\x08\x00")
    return link + ip + icrc(link, ip, pad, mistakes)


def datagram(port, data, **ip_fields):
    udp = struct.pack(">HHHH", 68, port, 8 + len(data), 0) + data
    return MACS + b"\x08\x00" + ip_packet(udp, "192.0.2.1", "192.0.2.2", **ip_fields)


def flip(frame, bit):
    changed = bytearray(frame)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)


def pcap(frames, link=1, snap=262144, order="<", nano=False, step_us=1):
    parts = [struct.pack(order + "IHHIIII", 0xA1B23C4D if nano else 0xA1B2C3D4, 2, 4, 0, 0, snap, link)]
    for i, frame in enumerate(frames):
        seconds, micro = divmod(i * step_us, 10**6)
        stamp = struct.pack(order + "II", 1700000000 + seconds, micro * (1000 if nano else 1))
        parts += [stamp, struct.pack(order + "II", min(len(frame), snap), len(frame)), frame[:snap]]
    return b"".join(parts)


def save(folder, content, name="capture"):
    """`content` is text, bytes or a list of frames."""
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else
                     content if isinstance(content, bytes) else pcap(content))
    return path


def pipeline(folder, port=None, **keys):
    stream = {"name": "radar", "transport": "ud", "qpn": 2, "qkey": QKEY, "message_size": 64,
              "messages_per_buffer": 16, "first_psn": 0} | keys
    config = {"streams": [{key: value for key, value in stream.items() if value is not None}]}
    return save(folder, json.dumps(config | ({"ports": [port]} if port else {})), "pipeline.yaml")


def verdicts(capture, *options):
    return [json.loads(line) for line in rocerx("inspect", capture, "--json", *options).stdout.splitlines()]


def replay(folder, capture, *options):
    """Runs recv, and returns its report and all that it printed."""
    report = folder / "report.json"
    report.unlink(missing_ok=True)
    done = rocerx("recv", "--pcap", capture, "--report", report, *options)
    return json.loads(report.read_text()), done.stdout + done.stderr
