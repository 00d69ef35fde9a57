"""Each drop is explained by its field, the value seen and the value expected, and agrees with recv."""
import collections
import random
import re
import struct
import subprocess

import pytest
from conftest import CAPTURES, MANIFEST, ROCERX, ROOT, rocerx
from handmade import (ARP, RC_SEND, UC_FIRST, UC_LAST, UC_MIDDLE, UC_WRITE, datagram, flip, icrc, payload, pipeline,
                      replay, roce, save, verdicts)

UC = {"transport": "uc", "qkey": None, "path_mtu": 256, "message_size": 600}
RC = {"transport": "rc", "qkey": None, "peer_qpn": 5}
WRITE = UC | {"message_size": None, "messages_per_buffer": None, "buffer_size": 4096, "rkey": 0x1234, "address": 0x1000}
START = [roce(psn) for psn in range(4)]


def write(address=0x1000, rkey=0x1234, length=64):
    return roce(opcode=UC_WRITE, extension=struct.pack(">QII", address, rkey, length))


def with_word(frame, at, value):
    return frame[:at] + struct.pack(">H", value) + frame[at + 2:]


# The pipeline's keys, the frames, and what is said of the last one.
CASES = [
    ({}, [roce(port=4784)], ("not_roce", "UDP destination port", "4784", "4791", "wrong_udp_port")),
    ({}, [datagram(67, bytes(range(1, 241)))], ("not_roce", "UDP destination port", "67", "4791", None)),
    ({}, [datagram(80, bytes(40), protocol=6)], ("not_roce", "IP protocol", "6", "17 (UDP)", None)),
    ({}, [with_word(roce(), 12, 0x8915)], ("not_roce", "EtherType", "0x8915", "0x0800 or 0x86dd", "roce_v1")),
    ({}, [roce()[:-4]], ("truncated", "frame length", "126", "130", None)),
    ({}, [roce()[:20]], ("truncated", "frame length", "20", "58 or more", None)),
    ({}, [roce(version=1)], ("malformed", "BTH transport version", "1", "0", None)),
    ({}, [roce(flags=0x2000)], ("malformed", "IP flags and fragment offset", "0x2000", "0x4000", None)),
    ({}, [with_word(roce(), 16, 100)], ("malformed", "IP total length", "100", "116", None)),
    ({}, [roce(qpn=3)], ("unknown_qp", "destination QPN", "0x3", "0x2", None)),
    ({}, [roce(qpn=0x20000)], ("unknown_qp", "destination QPN", "0x20000", "0x2", "qpn_byte_order")),
    ({"port": {"ip": ["192.0.2.9"]}}, [roce()],
     ("wrong_destination", "destination IP", "192.0.2.2", "192.0.2.9", None)),
    ({}, [roce(opcode=RC_SEND)], ("wrong_opcode", "opcode", "0x04 (RC SEND Only)", "UD SEND", None)),
    (UC, [write()], ("wrong_opcode", "opcode", "0x2a (UC WRITE Only)", "UC SEND", None)),
    ({"placement": "immediate"}, [roce()],
     ("wrong_opcode", "opcode", "0x64 (UD SEND Only)", "UD SEND with Immediate", None)),
    (RC, [roce(opcode=2)], ("wrong_opcode", "opcode", "RC SEND Last", "a First or an Only", None)),
    ({}, [roce(qkey=7)], ("wrong_qkey", "Q_Key", "0x7", "0x11111111", None)),
    ({"qkey": 0x01234567}, [roce(qkey=0x67452301)],
     ("wrong_qkey", "Q_Key", "0x67452301", "0x1234567", "qkey_byte_order")),
    ({}, [roce(pkey=0x8001)], ("wrong_pkey", "P_Key", "0x8001", "0xffff", None)),
    ({"vlan": 100}, [roce()], ("wrong_vlan", "VLAN", "untagged", "100", None)),
    ({}, START + [roce(4, vlan=9)], ("wrong_vlan", "VLAN", "9", "untagged", None)),
    ({}, START + [roce(4, source="192.0.2.7")], ("wrong_source", "source IP", "192.0.2.7", "192.0.2.1", None)),
    ({"source_qpn": 6}, [roce()], ("wrong_source", "source QPN", "0x5", "0x6", None)),
    ({}, [roce(data=bytes(60))], ("wrong_length", "payload length", "60", "64", None)),
    ({"message_size": 61}, [roce()], ("wrong_length", "payload length", "64", "61", "pad_count_unset")),
    (UC, [roce(opcode=UC_FIRST, data=bytes(512))], ("wrong_length", "payload length", "512", "256", None)),
    (WRITE, [write(length=60)], ("wrong_length", "RETH length", "60", "64", None)),
    ({}, START + [roce(3)], ("duplicate", "PSN", "3", "4", None)),
    ({}, [roce(0, payload(i)) for i in range(9)], ("duplicate", "PSN", "0", "1", "constant_psn")),
    ({"reorder_window": 8, "messages_per_buffer": 4}, [roce(psn) for psn in [0, *range(2, 30), 1]],
     ("late", "PSN", "1", "30", None)),
    (RC, [roce(psn, opcode=RC_SEND) for psn in (0, 2)], ("out_of_sequence", "PSN", "2", "1", None)),
    (UC, [roce(1, bytes(256), UC_MIDDLE)], ("out_of_sequence", "opcode", "UC SEND Middle", "a First or an Only", None)),
    (UC, [roce(0, bytes(256), UC_FIRST)],
     ("incomplete_message", "the rest of the message", "missing", "packets up to a Last", None)),
    (WRITE, [write(rkey=0x34120000)], ("access_denied", "R_Key", "0x34120000", "0x1234", "rkey_byte_order")),
    (WRITE, [write(address=0x4FF0)], ("access_denied", "address range", "0x4ff0 + 64", "within 0x1000 + 16384", None)),
]


def tally(lines):
    return collections.Counter("control" if line.get("control") else line["verdict"] for line in lines)


def ledger(report):
    return +collections.Counter(report["dropped"] | {"ok": report["accepted"], "control": report["control"]})


@pytest.mark.parametrize("keys, frames, said", CASES, ids=[f"{said[0]}-{said[1]}" for _, _, said in CASES])
def test_a_drop_is_explained_in_the_same_words_everywhere(tmp_path, keys, frames, said):
    capture, config = save(tmp_path, frames), pipeline(tmp_path, **keys)
    lines = verdicts(capture, "--config", config)
    assert tuple(map(lines[-1].get, ["verdict", "field", "seen", "expected", "diagnosis"])) == said
    first = next(line for line in lines if line["verdict"] == said[0])
    words = "{field} is {seen}, expected {expected}".format(**first)
    assert words in rocerx("inspect", capture, "--config", config).stdout
    report, told = replay(tmp_path, capture, "--config", config)
    assert words in told and ledger(report) == tally(lines)


def test_a_length_that_leaves_out_the_icrc(tmp_path):
    frame = with_word(with_word(roce(), 16, 112), 38, 92)[:-4]
    [line] = verdicts(save(tmp_path, [frame + icrc(b"", frame[14:], 0)]))
    assert (line["seen"], line["expected"], line["diagnosis"]) == ("92", "96", "length_without_icrc")


def test_faults_are_grouped_with_their_first_frame(tmp_path):
    frames = [roce(psn, qkey=1) if psn % 5 == 2 else roce(psn) for psn in range(20)] + [roce(qpn=9)]
    text = rocerx("inspect", save(tmp_path, frames), "--config", pipeline(tmp_path)).stdout
    assert text.startswith("21 frames: 16 ok, 0 control, 5 dropped")
    assert "wrong_qkey on stream radar: 4 frames, first frame 3\n" in text and "unknown_qp: frame 21\n" in text


def test_arp_and_dhcp_are_not_taken_for_data(tmp_path):
    capture = save(tmp_path, [roce(0), ARP, datagram(67, b"\x01\x01\x06\x00" + bytes(240)), roce(1)])
    lines = verdicts(capture, "--config", pipeline(tmp_path))
    assert [(line["verdict"], line.get("stream")) for line in lines] == [
        ("ok", "radar"), ("ok", None), ("not_roce", None), ("ok", "radar")]
    assert rocerx("inspect", capture).stdout.count(" -> 192.0.2.2") == 1


@pytest.mark.parametrize("name", MANIFEST)
def test_the_verdicts_add_up_to_the_ledger_of_recv(tmp_path, name):
    config = save(tmp_path, rocerx("inspect", CAPTURES / name, "--emit-config").stdout)
    lines = verdicts(CAPTURES / name, "--config", config)
    assert [line["frame"] for line in lines] == list(range(1, MANIFEST[name]["packets"] + 1))
    assert tally(lines) == ledger(replay(tmp_path, CAPTURES / name, "--config", config)[0])
    assert {line["verdict"] for line in verdicts(CAPTURES / name)} == {"ok"}


def test_mangled_frames_all_get_a_verdict(tmp_path):
    chance = random.Random(2)
    kinds = [(UC_FIRST, 256), (UC_MIDDLE, 256), (UC_LAST, 88)]
    frames = [roce(psn, bytes(kinds[psn % 3][1]), kinds[psn % 3][0]) for psn in range(6000)]
    for i in chance.sample(range(len(frames)), 2000):
        frames[i] = flip(frames[i], chance.randrange(96, 432)) if i % 3 else frames[i][:chance.randrange(80)]
    capture, config = save(tmp_path, frames), pipeline(tmp_path, icrc="off", **UC)
    lines = verdicts(capture, "--config", config)
    assert [line["frame"] for line in lines] == list(range(1, 6001))
    assert all(line["field"] and line["seen"] and line["expected"] for line in lines if line["verdict"] != "ok")
    assert tally(lines) == ledger(replay(tmp_path, capture, "--config", config)[0])


def test_lines_stay_in_order_behind_a_frame_that_is_settled_very_late(tmp_path):
    opened = [roce(0, bytes(256), UC_FIRST), roce(1, bytes(256), UC_MIDDLE)]
    frames = [opened[0], *[ARP] * 20000, opened[1], *[ARP] * 20000, roce(2, bytes(88), UC_LAST), opened[0], ARP]
    lines = verdicts(save(tmp_path, frames), "--config", pipeline(tmp_path, **UC))
    assert [line["frame"] for line in lines] == list(range(1, len(frames) + 1))
    assert [(line["psn"], line["verdict"]) for line in lines if "psn" in line][:3] == [(0, "ok"), (1, "ok"), (2, "ok")]


def test_buffers_beyond_this_host_are_no_obstacle(tmp_path):
    config = pipeline(tmp_path, messages_per_buffer=1 << 24, buffers=4096)
    assert {line["verdict"] for line in verdicts(save(tmp_path, START), "--config", config)} == {"ok"}


def test_output_that_cannot_be_written_is_an_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run([ROCERX, "inspect", CAPTURES / "ud_send_920.pcap", "--json"], stdout=full,
                              stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "No space left" in done.stderr


def test_the_docs_give_a_cause_and_a_cure_for_every_reason():
    header = (ROOT / "include" / "rocerx" / "counters.hpp").read_text()
    page = (ROOT / "docs" / "drops.md").read_text()
    documented = re.findall(r"^\| `(\w+)` \| [^|]{10,} \| [^|]{5,} \|$", page, re.M)
    for table in "ROCERX_DROP_REASONS", "ROCERX_PORT_COUNTERS":
        names = re.findall(r"X\((\w+),", re.search(rf"#define {table}\(X\)((.*\\\n)*.*)", header)[1])
        assert len(names) > 5 and set(names) <= set(documented)
