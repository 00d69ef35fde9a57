"""Other people's decoders on our ACKs, NAKs and CNPs."""
import subprocess

import pytest
from scapy.contrib.roce import AETH, BTH, CNPPadding
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether
from send.harness import RC, read_pcap, replay, send_to_pcap, write_pipeline

FIELDS = ["bth.opcode", "bth.destqp", "bth.psn", "aeth.syndrome", "aeth.msn", "invariant.crc", "vendor"]
WINDOW = {**RC, "first_psn": 1000, "rkey": 5, "address": 0x1000, "buffer_size": 256 * 40, "cnp": {"dscp": 48}}


def replies_to(folder, sender_stream, *options):
    pcap, _ = send_to_pcap(write_pipeline(folder, sender_stream, name="sender"), "--rate", 0.01, *options)
    replay(write_pipeline(folder, WINDOW), pcap, "--replies", folder / "replies.pcap")
    return folder / "replies.pcap"


def with_tshark(pcap):
    fields = [word for field in FIELDS for word in ("-e", f"infiniband.{field}")]
    done = subprocess.run(["tshark", "-n", "-r", pcap, "-T", "fields", "-e", "_ws.malformed", *fields], check=True,
                          capture_output=True, text=True)
    rows = []
    for line in done.stdout.splitlines():
        malformed, *values, unknown = line.split("\t")
        assert not malformed
        # tshark 4.0 does not know a CNP, and shows all that follows its BTH as vendor data.
        values[-1] = values[-1] or "0x" + unknown.replace(":", "")[-8:]
        rows.append([int(value, 0) if value else None for value in values])
    return rows


def with_scapy(frame):
    """The same fields, with the ICRC as scapy computes it."""
    packet = Ether(frame)
    bth = packet[BTH]
    aeth = (bth[AETH].syndrome, bth[AETH].msn) if AETH in bth else (None, None)
    assert AETH in bth or (CNPPadding in bth and packet[IP].tos >> 2 == 48)
    bth.icrc = None
    return [bth.opcode, bth.dqpn, bth.psn, *aeth, int.from_bytes(bytes(packet)[-4:], "big")]


@pytest.mark.parametrize("sender, options, expected", [
    (WINDOW, [], [0x11, 0x77, 1039, 0x1F, 40]),
    (WINDOW, ["--vlan", 9, "--fault", "loss@7"], [0x11, 0x77, 1007, 0x60, 7]),
    ({**WINDOW, "rkey": 6}, ["--messages", 1], [0x11, 0x77, 1000, 0x62, 0]),
    (WINDOW, ["--fault", "ecn@3"], [0x81, 0x77, 0, None, None]),
], ids=["ack", "sequence_nak", "access_nak", "cnp"])
def test_tshark_and_scapy_agree(tmp_path, sender, options, expected):
    replies = replies_to(tmp_path, sender, *options)
    frames = [frame for _, frame in read_pcap(replies)]
    decoded = [with_scapy(frame) for frame in frames]
    assert expected in [fields[:5] for fields in decoded]
    assert [fields[5] for fields in decoded] == [int.from_bytes(frame[-4:], "big") for frame in frames]
    assert with_tshark(replies) == decoded
