"""The flow summary, the notes on hardware, the field view and --emit-config."""
import hashlib
import re
import struct

import pytest
from conftest import CAPTURES, MANIFEST, rocerx
from handmade import ACK, ARP, CNP, RC_SEND, flip, payload, pcap, replay, roce, save, verdicts

LOSS_FREE = [name for name, row in MANIFEST.items()
             if re.match("ud_|uc_|rc_|perftest", name) and "dropped_on_bridge" not in row]


def summary(folder, frames, *options):
    return rocerx("inspect", save(folder, frames), *options).stdout


def row(text, label):
    return re.search(rf"^    {label} +(.*)", text, re.M)[1]


@pytest.mark.parametrize("psns, said", [
    (range(5, 50), "5 to 49, no gaps"),
    ([0xFFFFFE, 0xFFFFFF, 0, 1], "16777214 to 1, 1 wrap, no gaps"),
    ([0, 1, 4, 5, 7], "0 to 7, 2 gaps (first at frame 3), 3 missing"),
    ([0, 2, 1, 3, 3], "0 to 3, 1 gap (first at frame 2), 0 missing, 1 out of order, 1 repeated"),
    ([0, 1, 900000, 2], "0 to 2, no gaps, 1 stray"),
    ([0, 1, 900000, 900001], "0 to 900001, no gaps, 1 jump ahead by more than 4096"),
    ([*range(6, 10), *range(10), *range(10)], "6 to 9, no gaps, 2 restarts at 0 after up to 10 packets"),
    ([7] * 5, "always 7: it does not count"),
])
def test_psn_behaviour(tmp_path, psns, said):
    assert row(summary(tmp_path, [roce(psn) for psn in psns]), "PSN") == said


def test_a_flow_is_described(tmp_path):
    frames = [roce(psn, bytes(920), vlan=100, tos=0x6B if psn < 3 else 0x6A) for psn in range(11)]
    text = summary(tmp_path, pcap(frames, step_us=10))
    assert "192.0.2.1 QP 0x5 -> 192.0.2.2 QP 0x2, UD, VLAN 100, UDP 49152 -> 4791" in text
    assert [row(text, label) for label in ("opcodes", "payload", "keys", "rate", "ECN", "ICRC")] == [
        "11 SEND Only", "920 bytes a packet, 10120 in all", "P_Key 0xffff, Q_Key 0x11111111",
        "100 kpps over 100.00 us, 736 Mb/s of payload, longest pause 10.00 us",
        "3 marked, DSCP 26", "11 right, 0 wrong"]


def test_naks_and_cnps_are_counted(tmp_path):
    replies = [roce(0, b"", ACK, extension=bytes([syndrome, 0, 0, 1])) for syndrome in (0x1F, 0x1F, 0x60, 0x2E)]
    text = summary(tmp_path, replies + [roce(0, b"", CNP, extension=bytes(16))])
    assert row(text, "replies") == "2 ACKs, 1 NAK, 1 RNR NAK" and "1 CNP" in text and "5 control" in text


def test_a_retransmission_is_no_restart():
    text = rocerx("inspect", CAPTURES / "rc_send_loss.pcap").stdout
    assert "0 missing" in row(text, "PSN") and "restart" not in text and "12 ACKs, 2 NAKs" in text


def test_corrupted_headers_make_no_flow_and_no_gap(tmp_path):
    frames = [roce(psn) for psn in range(100)]
    frames[10], frames[20] = flip(frames[10], 700), flip(frames[20], 48 * 8)
    text = summary(tmp_path, frames)
    assert text.count(" -> 192.0.2.2") == 1 and "1 packet with a wrong ICRC and headers like no flow's" in text
    assert row(text, "PSN") == "0 to 99, 1 gap (first at frame 22), 1 missing"


def test_the_number_of_flows_is_bounded(tmp_path):
    text = summary(tmp_path, [roce(data=b"", qpn=qpn) for qpn in range(2, 5002)])
    assert text.count(" -> 192.0.2.2") == 4096 and "904 packets of more flows" in text


def test_the_first_attempt_of_the_reference_fpga(tmp_path):
    frames = [roce(psn, port=4784, flags=0) for psn in range(4)]
    text = summary(tmp_path, frames)
    for part in "UDP 49152 -> 4784", "4 right", "[wrong_udp_port]", "df_clear: 4 frames, first frame 1":
        assert part in text
    for port in 4784, "any":
        assert summary(tmp_path, frames, "--udp-port", port).startswith("4 frames: 4 ok")


@pytest.mark.parametrize("frame, notes", [
    (roce(), None),
    (roce(flags=0), ["df_clear"]),
    (roce(data=bytes(1025), padded=False), ["missing_pad", "ud_beyond_mtu"]),
    (flip(roce(), 24 * 8), ["bad_ip_checksum"]),
    (flip(roce(), 40 * 8), ["udp_checksum_set"]),
], ids=lambda value: "" if isinstance(value, bytes) else str(value))
def test_what_hardware_may_refuse_is_accepted_and_noted(tmp_path, frame, notes):
    [line] = verdicts(save(tmp_path, [frame]))
    assert (line["verdict"], line.get("notes")) == ("ok", notes)


def test_one_frame_field_by_field(tmp_path):
    fields = {"opcode": 0x2B, "extension": struct.pack(">QIII", 0x7F0000001000, 0x1234, 5, 0xCAFE), "vlan": 100,
              "source": "2001:db8::1", "destination": "2001:db8::2"}
    frame = roce(77, b"hello", mistakes=["crc32c"], **fields)
    text = " ".join(summary(tmp_path, [ARP, frame, ARP], "--frame", 2).split())
    for part in ["Frame 2: bad_icrc", "VLAN 100", "flow label 0x12345 *", "source 2001:db8::1", "pad count 3",
                 "66 2b BTH opcode 0x2b (UC WRITE Only with Immediate)", "75 00 00 4d PSN 77", "R_Key 0x00001234",
                 "address 0x00007f0000001000", "immediate 0x0000cafe", "98 68 65 6c 6c 6f payload 5 bytes",
                 "it should be " + roce(77, b"hello", **fields)[-4:].hex(" ")]:
        assert part in text
    assert "the capture has 3" in rocerx("inspect", tmp_path / "capture", "--frame", 4, status=2).stderr
    assert "destination QPN" in summary(tmp_path, [roce()[:51]])


def receive_as_emitted(folder, capture):
    config = rocerx("inspect", capture, "--emit-config").stdout
    report, _ = replay(folder, capture, "--config", save(folder, config, "emitted.yaml"), "--output", folder / "out")
    return config, report


@pytest.mark.parametrize("name", LOSS_FREE)
def test_the_emitted_pipeline_accepts_every_data_packet(tmp_path, name):
    facts = MANIFEST[name]
    config, report = receive_as_emitted(tmp_path, CAPTURES / name)
    assert (report["accepted"], sum(report["dropped"].values())) == (facts["packets"] - facts.get("acks", 0), 0)
    [recording] = (tmp_path / "out").glob("*.bin")
    assert hashlib.sha256(recording.read_bytes()[-(facts["region_length"] or 0):]).hexdigest() == facts["sha256"]
    assert facts["transport"] != "rc" or f"peer_qpn: {facts['src_qpn']}\n" in config


@pytest.mark.parametrize("frames, keys", [
    ([roce(i % 100, payload(i)) for i in range(30, 400)], ["messages_per_buffer: 100", "first_psn: 0"]),
    ([roce(i % 8, payload(i)) for i in range(40)], ["messages_per_buffer: 8"]),
    ([roce(0, payload(i)) for i in range(40)], ["placement: arrival"]),
    ([roce(i, port=4784, pkey=0x8005, vlan=3) for i in range(9)], ["udp_port: 4784", "pkey: 0x8005", "vlan: 3"]),
    ([roce(i // 2, source=f"192.0.2.{i % 2 + 5}", vlan=i % 2 + 1) for i in range(40)], ["arrival", "vlan: any"]),
    ([roce(i // 2, qpn=i % 2 + 8, qkey=i % 2) for i in range(40)], ["qpn: 8", "qpn: 9"]),
    ([roce(i, mistakes=["byte_order"]) for i in range(9)], ["icrc: flag", "every ICRC is wrong"]),
    ([roce(i, qpn=0xFFFFFF, destination="239.1.2.3") for i in range(9)], ["multicast_group", "239.1.2.3"]),
    ([roce(i + 50, opcode=RC_SEND) for i in range(9)], ["peer_qpn is a guess"]),
    ([roce()], ["messages_per_buffer: 1"]),
], ids=["restarts", "short restarts", "constant PSN", "port", "two senders", "two QPs", "ICRC", "multicast",
        "no ACK", "one"])
def test_the_emitted_pipeline_suits_the_sender(tmp_path, frames, keys):
    config, report = receive_as_emitted(tmp_path, save(tmp_path, frames))
    assert [key for key in keys if key not in config] == [] and report["accepted"] == len(frames)


def test_one_odd_key_does_not_decide(tmp_path):
    text = summary(tmp_path, [roce(0, qkey=1), roce(1), roce(2)], "--emit-config")
    assert "qkey: 0x11111111" in text and "keys vary" in text


def test_a_capture_without_data_gives_no_pipeline(tmp_path):
    done = rocerx("inspect", save(tmp_path, [ARP]), "--emit-config", status=1)
    assert "no SEND or WRITE" in done.stderr and done.stdout == ""
