"""The frames of `rocerx send`, read without any of the project's code."""
import struct
import zlib
from collections import Counter
from types import SimpleNamespace

import pytest
from conftest import rocerx
from send.harness import RC, UC, UD, pattern, read_pcap, send_to_pcap, write_pipeline

SLOTS = {"message_size": 920, "messages_per_buffer": 5}


def decode(frame):
    vlan = struct.unpack_from(">H", frame, 14)[0] if frame[12:14] == b"\x81\0" else None
    ip = frame[18 if vlan else 14:]
    ipv6 = ip[0] >> 4 == 6
    bth = 48 if ipv6 else 28
    masked = bytearray(ip[:-4])
    masked[0] |= 0x0F * ipv6
    for at in [*((1, 2, 3, 7) if ipv6 else (1, 8, 10, 11)), bth - 2, bth - 1, bth + 4]:
        masked[at] = 0xFF
    opcode, flags, _, qpn, psn = struct.unpack_from(">BBHII", ip, bth)
    packet = SimpleNamespace(vlan=vlan, ipv6=ipv6, opcode=opcode, pad=flags >> 4 & 3, qpn=qpn, psn=psn & 0xFFFFFF,
                             ack_requested=psn >> 31, ecn=(ip[1] >> 4 if ipv6 else ip[1]) & 3, immediate=None,
                             intact=zlib.crc32(b"\xff" * 8 + masked).to_bytes(4, "little") == ip[-4:])
    rest = ip[bth + 12:-4 - packet.pad]
    if opcode >= 0x60:
        packet.deth, rest = struct.unpack_from(">II", rest), rest[8:]
    if opcode & 31 in (6, 10, 11):
        packet.reth, rest = struct.unpack_from(">QII", rest), rest[16:]
    if opcode & 31 in (3, 5, 9, 11):
        packet.immediate, rest = struct.unpack_from(">I", rest)[0], rest[4:]
    packet.payload = rest
    return packet


def packets(folder, stream, *options):
    pcap, _ = send_to_pcap(write_pipeline(folder, stream), *options)
    return [decode(frame) for _, frame in read_pcap(pcap)]


@pytest.mark.parametrize("ipv6", [False, True])
@pytest.mark.parametrize("vlan", [None, 100])
def test_ud_frames_carry_the_pattern_and_a_right_icrc(tmp_path, ipv6, vlan):
    sent = packets(tmp_path, {**UD, **SLOTS, "first_psn": 0xFFFFFE}, *["--ipv6"] * ipv6, "--vlan", vlan or 0)
    assert [p.payload for p in sent] == [pattern(message, 920) for message in range(5)]
    assert [p.psn for p in sent] == [0xFFFFFE, 0xFFFFFF, 0, 1, 2]
    assert {(p.intact, p.ipv6, p.vlan, p.opcode, p.qpn, p.deth[0]) for p in sent} == {
        (True, ipv6, vlan, 0x64, 2, 0x11111111)}


@pytest.mark.parametrize("unpadded", [False, True])
def test_sizes_rotate_and_are_padded(tmp_path, unpadded):
    sizes = [0, 1, 2, 7, 63, 64, 65, 4095, 4096]
    sent = packets(tmp_path, {**UD, "buffer_size": 100000}, "--size", ",".join(map(str, sizes)), "--messages", 30,
                   *["--unpadded"] * unpadded)
    assert [p.payload for p in sent] == [pattern(i, sizes[i % 9]) for i in range(30)]
    assert all(p.intact and p.pad == (0 if unpadded else -len(p.payload) % 4) for p in sent)


@pytest.mark.parametrize("size", [0, 1, 7, 9, 63, 64, 71, 72, 129, 4093])
@pytest.mark.parametrize("transport, options", [(UD, ["--ipv6", "--vlan", 5]), (RC, []), (UC, ["--unpadded"])])
def test_equal_messages_of_any_size(tmp_path, transport, options, size):
    stream = {**transport, "buffer_size": 5000, **({"path_mtu": 4096} if "path_mtu" in transport else {})}
    sent = packets(tmp_path, stream, "--size", size, "--messages", 40, "--first-psn", 0xFFFFF0, *options)
    assert [(p.intact, p.psn, p.ack_requested, p.payload) for p in sent] == [
        (True, (0xFFFFF0 + i) % 2**24, transport is RC, pattern(i, size)) for i in range(40)]


@pytest.mark.parametrize("mode, psns", [("count", range(7, 17)), ("restart", [7, 8, 9, 10, 11] * 2),
                                        ("constant", [7] * 10)])
def test_psn_modes(tmp_path, mode, psns):
    sent = packets(tmp_path, {**UD, **SLOTS}, "--psn", mode, "--first-psn", 7, "--acquisitions", 2)
    assert [p.psn for p in sent] == list(psns)
    assert len({p.payload for p in sent}) == 10


def test_long_sends_are_cut_at_the_path_mtu(tmp_path):
    sent = packets(tmp_path, {**RC, **SLOTS}, "--messages", 2, "--immediate", "every")
    assert [(p.opcode, p.ack_requested, p.immediate) for p in sent] == [
        (0, 0, None), (1, 0, None), (1, 0, None), (3, 1, 0), (0, 0, None), (1, 0, None), (1, 0, None), (3, 1, 1)]
    assert b"".join(p.payload for p in sent) == pattern(0, 920) + pattern(1, 920)


def test_writes_fill_each_window_exactly_and_wrap(tmp_path):
    base = 0x7F00_0000_0000
    stream = {**UC, "rkey": 9, "address": base, "buffer_size": 700, "buffers": 2, "close_on_immediate": True}
    sent = packets(tmp_path, stream, "--size", 300, "--acquisitions", 3)
    assert [p.opcode for p in sent] == [0x26, 0x28, 0x26, 0x28, 0x2B] * 3
    assert [p.reth for p in sent if hasattr(p, "reth")] == [
        (base + window + at, 9, size) for window in (0, 700, 0) for at, size in ((0, 300), (300, 300), (600, 100))]


def test_a_counter_leads_the_pattern(tmp_path):
    counter = {"offset": 1, "width": 3, "byte_order": "little", "shift": 4, "bits": 8, "first": 253, "strip": 5}
    sent = packets(tmp_path, {**UC, **SLOTS, "placement": "counter", "counter": counter})
    assert b"".join(p.payload for p in sent) == b"".join(
        b"\0" + ((253 + i) % 256 << 4).to_bytes(3, "little") + b"\0" + pattern(i, 920) for i in range(5))


def test_streams_take_turns_and_differ(tmp_path):
    config = write_pipeline(tmp_path, {**UD, **SLOTS}, {**UD, **SLOTS, "name": "t", "qpn": 3})
    sent = [decode(frame) for _, frame in read_pcap(send_to_pcap(config)[0])]
    assert [(p.qpn, p.payload) for p in sent] == [(qpn, pattern(i, 920, qpn)) for i in range(5) for qpn in (2, 3)]
    assert {decode(frame).qpn for _, frame in read_pcap(send_to_pcap(config, "--stream", "t")[0])} == {3}


def test_stamps_follow_the_rate_and_the_pauses(tmp_path):
    config = write_pipeline(tmp_path, {**UD, **SLOTS, "acquisition_gap_ms": 3})
    times = [time for time, _ in read_pcap(send_to_pcap(config, "--rate", 8, "--acquisitions", 2)[0])]
    gaps = [after - before for before, after in zip(times, times[1:])]
    assert gaps == pytest.approx([1010] * 4 + [6_001_010] + [1010] * 4, abs=2)  # 1010 bytes on the wire
    assert len(read_pcap(send_to_pcap(config, "--rate", 8, "--pause-ms", 0, "--duration", 1e-3)[0])) == 991


def test_the_summary_of_a_file_gives_the_rate_that_was_asked_for(tmp_path):
    config = write_pipeline(tmp_path, {**UD, **SLOTS})
    assert " 8.000 Gb/s" in rocerx("send", "--config", config, "--rate", 8, "--pcap", tmp_path / "out.pcap").stderr


def test_the_fault_log_tells_what_happened_to_the_frames(tmp_path):
    config = write_pipeline(tmp_path, {**UD, **SLOTS, "message_size": 16})
    rates = {"loss": 0.01, "reorder": 0.02, "duplicate": 0.03, "corrupt": 0.04, "ecn": 0.05}
    options = ["--messages", 20000, "--distance", 5, *(f"--{kind}={rate}" for kind, rate in rates.items())]
    pcap, faults = send_to_pcap(config, *options)
    hit = {kind: {f["psn"] for f in faults if f["fault"] == kind} for kind in rates}
    assert {kind: len(psns) / 20000 for kind, psns in hit.items()} == pytest.approx(rates, rel=0.25)

    sent = [decode(frame) for _, frame in read_pcap(pcap)]
    copies = Counter(p.psn for p in sent)
    assert set(range(20000)) - set(copies) == hit["loss"]
    assert {psn for psn, count in copies.items() if count == 2} == hit["duplicate"]
    assert {p.psn for p in sent if not p.intact} == hit["corrupt"]
    assert {p.psn for p in sent if p.ecn != 2} == {p.psn for p in sent if p.ecn == 3} == hit["ecn"]
    newest, overtaken = 0, set()
    for p in sent:
        assert newest - p.psn <= 5
        overtaken |= {p.psn} if p.psn < newest else set()
        newest = max(newest, p.psn)
    assert overtaken - hit["duplicate"] <= hit["reorder"] and len(hit["reorder"] - overtaken) < 20

    first = pcap.read_bytes()
    assert send_to_pcap(config, *options)[0].read_bytes() == first
    assert send_to_pcap(config, *options, "--seed", 2)[0].read_bytes() != first


def test_rc_in_a_capture_goes_back_after_a_loss(tmp_path):
    sent = packets(tmp_path, {**RC, **SLOTS, "message_size": 100}, "--fault", "loss@1,loss@6")
    assert [p.psn for p in sent] == [0, 2, 1, 2, 3, 4]


@pytest.mark.parametrize("bus_bytes", [1, 8, 64])
def test_vectors_spell_the_frames_of_the_capture(tmp_path, bus_bytes):
    vectors = tmp_path / "frames.hex"
    pcap, _ = send_to_pcap(write_pipeline(tmp_path, {**UD, **SLOTS}), "--vectors", vectors, "--bus-bytes", bus_bytes)
    frames, frame = [], b""
    for line in vectors.read_text().splitlines():
        if not line.startswith("//"):
            last, keep, data = (int(field, 16) for field in line.split("_"))
            assert keep & (keep + 1) == 0 and len(line.split("_")[2]) == 2 * bus_bytes
            frame += data.to_bytes(keep.bit_length(), "little")
            frames, frame = (frames + [frame], b"") if last else (frames, frame)
    assert len(frames) == 16 and frames == [frame for _, frame in read_pcap(pcap)]
    assert frames[0][-4:].hex(" ") in vectors.read_text()


@pytest.mark.parametrize("stream, options, cause", [
    (UD, ["--size", 4097], "--size cannot be 4097"),
    (UD, ["--messages", "-1"], "--messages"),
    (UD, ["--messages", "1.5"], "whole number"),
    (UD, ["--loss", "nan"], "--loss"),
    (UD, ["--loss", 0.6, "--ecn", 0.6], "add up to 1.2"),
    (UD, ["--fault", "smoke@1"], "loss, reorder"),
    (UD, ["--fault", "loss@1,ecn@1"], "already has a fault"),
    (UD, ["--skip", 5], "nothing to send"),
    (UD, ["--stream", "x"], "no stream 'x'"),
    (UD, ["--destination-mac", "02:00"], "not a MAC"),
    (UD, ["--ipv6", "--source-ip", "192.0.2.9"], "cannot send IPv6"),
    (RC, ["--psn", "constant"], "RC needs"),
])
def test_bad_options_are_refused_before_a_file_is_made(tmp_path, stream, options, cause):
    config = write_pipeline(tmp_path, {**stream, **SLOTS})
    assert cause in rocerx("send", "--config", config, "--pcap", tmp_path / "a.pcap", *options, status=2).stderr
    assert not (tmp_path / "a.pcap").exists()


def test_files_are_not_replaced_and_write_errors_are_told(tmp_path):
    config = write_pipeline(tmp_path, {**UD, **SLOTS})
    text = config.read_text()
    for option in "--pcap", "--vectors":
        assert "--overwrite" in rocerx("send", "--config", config, option, config, status=2).stderr
        assert "No space" in rocerx("send", "--config", config, option, "/dev/full", status=1).stderr
        assert "named twice" in rocerx("send", "--config", config, option, config, "--overwrite", status=2).stderr
    assert config.read_text() == text
    assert "EAL options" in rocerx("send", "--config", config, status=2).stderr
