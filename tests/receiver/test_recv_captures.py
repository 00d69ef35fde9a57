"""Traffic from Linux Soft-RoCE and from hardware NICs, through `rocerx recv --pcap`."""
import hashlib
import ipaddress
import struct
import zlib

import pytest
from conftest import CAPTURES, MANIFEST, PUBLIC_CAPTURES
from receiving import corrupted, read_pcap, replay, slots

ROWS = [row for name, row in MANIFEST.items() if name != "cm_rping.pcap"]  # rping needs RDMA READ
SENDS = [row for row in ROWS if row["op"].startswith("send")]
WRITES = [row for row in ROWS if row["op"].startswith("write")]
ACKNOWLEDGE, SEQUENCE_NAK = 0x11, 0x60


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=[row["file"] for row in rows])


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def receive(folder, row, *options, capture=None, **keys):
    stream = {"name": "s", "transport": row["transport"], "qpn": row["dest_qpn"], "first_psn": row["first_psn"]}
    if row["transport"] == "ud":
        stream["qkey"] = row["qkey"]
    else:
        stream["path_mtu"] = row["path_mtu"]
    if row["transport"] == "rc":
        stream["peer_qpn"] = row["src_qpn"]
    if row in WRITES:
        stream |= {"rkey": row["rkey"], "address": row["vaddr"], "buffer_size": row["region_length"], "buffers": 1}
    elif "message_size" not in keys:
        stream["buffer_size"] = 100000
    return replay(folder, [stream | keys], capture or CAPTURES / row["file"], *options)


def messages(run):
    return [message for line in run.index() for message in line["messages"]]


@each(SENDS)
def test_packed_sends_match_the_manifest(tmp_path, row):
    run = receive(tmp_path, row)
    assert sha256(run.data()) == row["sha256"]
    assert [message["length"] for message in messages(run)] == row["message_sizes"]
    assert [message["immediate"] for message in messages(run)] == (row["immediates"] or [None] * row["message_count"])
    assert {(m["sender"]["ip"], m["sender"]["vlan"]) for m in messages(run)} == {(row["src_ip"], row["vlan"] or 0)}
    assert run.report["streams"]["s"]["messages"] == row["message_count"]
    assert "bad_icrc" not in run.drops


@each([row for row in SENDS if len(set(row["message_sizes"])) == 1 and "messages_sent" not in row])
def test_sends_in_slots_match_the_manifest(tmp_path, row):
    count = row["message_count"]
    run = receive(tmp_path, row, message_size=row["message_sizes"][0], messages_per_buffer=count // 4 or count)
    assert sha256(run.data()) == row["sha256"]
    assert all(line["aligned"] and not line["missing"] and line["closed"] == "full" for line in run.index())


def test_uc_messages_after_a_broken_one_keep_their_slots(tmp_path):
    row = MANIFEST["uc_send_imm_loss.pcap"]
    run = receive(tmp_path, row, message_size=3500, messages_per_buffer=12)
    whole = [number - row["first_message_number"] for number in row["immediates"]]
    data = [run.data()[slot * 3500:][:3500] for slot in range(12)]
    assert sha256(b"".join(data[slot] for slot in whole)) == row["sha256"]
    lost = [slot for slot in range(12) if slot not in whole]
    assert [hole["first"] for hole in run.index()[0]["missing"]] == lost
    assert all(data[slot] == bytes(3500) for slot in lost)


@each(WRITES)
def test_writes_match_the_manifest(tmp_path, row):
    run = receive(tmp_path, row)
    written = [line for line in run.index() if line["length"]]
    assert len(written) == (row["message_count"] if row["file"].startswith("perftest") else 1)
    assert sha256(run.data()[-row["region_length"]:]) == row["sha256"]
    assert not any(line["missing"] for line in written)
    assert [message["immediate"] for message in messages(run)] == (row["immediates"] or [])


def acknowledgements(frames, row):
    """(source, destination, QPN, PSN, syndrome, MSN) of each IPv4 ACK and NAK from the row's receiver."""
    found = []
    for frame in frames:
        if frame[42] == ACKNOWLEDGE and frame[26:30] == ipaddress.ip_address(row["dst_ip"]).packed:
            qpn, psn, aeth = struct.unpack_from(">III", frame, 46)
            found.append((frame[:12], frame[26:34], qpn & 0xffffff, psn & 0xffffff, aeth >> 24, aeth & 0xffffff))
    return found


def icrc_holds(frame):
    covered = bytearray(frame[14:14 + struct.unpack_from(">H", frame, 16)[0]])
    for at in (1, 8, 10, 11, 26, 27, 32):
        covered[at] = 0xff
    return struct.pack("<I", zlib.crc32(b"\xff" * 8 + covered[:-4])) == covered[-4:]


@each([row for row in ROWS if row["file"].startswith("rc_")])
def test_rc_replies_agree_with_the_recorded_responder(tmp_path, row):
    run = receive(tmp_path, row, "--replies", tmp_path / "replies.pcap")
    sent = read_pcap(tmp_path / "replies.pcap")
    ours = acknowledgements(sent, row)
    assert ours == acknowledgements(read_pcap(CAPTURES / row["file"]), row)
    assert len(ours) == len(sent) and all(map(icrc_holds, sent))
    assert sum(reply[4] == SEQUENCE_NAK for reply in ours) == row["naks"]
    counters = run.report["streams"]["s"]
    assert (counters["acks_sent"], counters["naks_sent"]) == (row["acks"], row["naks"])


@pytest.mark.parametrize("name, count", [("connectx_cm_connect_send_vlan", 5), ("connectx4_rc_write_ack", 2),
                                         ("connectx_rc_write_1024_routed", 1), ("connectx4lx_cnp", 1)])
def test_every_icrc_from_hardware_verifies(tmp_path, name, count):
    capture = PUBLIC_CAPTURES / f"{name}.pcap"
    if not capture.exists():
        pytest.skip(f"frames from hardware NICs are not part of the project, and {capture} is absent")
    frames = read_pcap(capture)
    run = replay(tmp_path, [slots()], frames + [corrupted(frame) for frame in frames])
    assert run.drops["bad_icrc"] == count
    assert run.drops.get("unknown_qp", 0) + run.report["control"] == count
