"""`rocerx send` to a capture, then `rocerx recv --pcap`: bytes, holes and the ledger against what was sent."""
from collections import Counter

import pytest
from send.harness import RC, UC, UD, pattern, patterns, read_pcap, replay, send_to_pcap, write_pipeline

SIZE, PER_BUFFER, ACQUISITIONS = 601, 100, 6
MESSAGES = PER_BUFFER * ACQUISITIONS
START = {"first_psn": 0xFFFF00}
SLOTS = {**START, "message_size": SIZE, "messages_per_buffer": PER_BUFFER}
PACKED = {**START, "buffer_size": SIZE * PER_BUFFER}
REGION = {**PACKED, "rkey": 0xABCD, "address": 0x7FFF_FFFF_8000}
PLACEMENTS = {
    "psn": SLOTS,
    "immediate": {**SLOTS, "placement": "immediate", "counter": {"shift": 8}},
    "counter": {**SLOTS, "placement": "counter", "counter": {"offset": 2, "width": 2, "first": 65400, "strip": 6}},
    "arrival": {**SLOTS, "placement": "arrival"},
    "packed": PACKED,
    "write": REGION,
    "write_immediate": {**REGION, "close_on_immediate": True},
}
TRANSPORTS = {"ud": UD, "uc": UC, "uc_whole": {**UC, "path_mtu": 1024}, "rc": RC}
STREAMS = [(t, p) for t in TRANSPORTS for p in PLACEMENTS
           if (t, p) not in [("ud", "write"), ("ud", "write_immediate"), ("uc", "immediate")]]
KINDS = ["loss", "reorder", "duplicate", "corrupt", "ecn"]
FAULTS = {"clean": [], **{kind: [f"--{kind}=0.02"] for kind in KINDS}, "all": [f"--{kind}=0.01" for kind in KINDS]}
DISTANCE = 4


def placed_messages(recording, missing_unit):
    """The messages that arrived whole, and the bytes in holes. Every other byte must be the sender's."""
    data, holes = recording.data(), set()
    expected = bytearray(patterns(MESSAGES, SIZE))
    assert [b["sequence"] for b in recording.buffers()] == list(range(ACQUISITIONS))
    for buffer in recording.buffers():
        for hole in buffer["missing"]:
            first, size = buffer["offset"] + hole["first"] * missing_unit, hole["count"] * missing_unit
            expected[first:first + size] = bytes(size)
            holes.update(range(first, first + size))
    assert data == expected
    assert recording.report()["streams"]["s"]["missing"] * missing_unit == len(holes)
    return set(range(MESSAGES)) - {at // SIZE for at in holes}, holes


def arrived_messages(recording):
    """The messages in the order of arrival. A buffer in which they repeat or go back must not vouch for its loss."""
    numbers = {pattern(message, SIZE): message for message in range(MESSAGES)}
    data, order = recording.data(), []
    for buffer in recording.buffers():
        found = [numbers[data[buffer["offset"] + i * SIZE:][:SIZE]] for i in range(buffer["message_count"])]
        assert found == sorted(set(found)) or buffer["unplaced_loss"] is None
        order += found
    return order


def messages_hit(faults, *kinds):
    return {fault["message"] for fault in faults if fault["fault"] in kinds}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("transport, placement", STREAMS)
def test_what_arrives_is_what_was_sent(tmp_path, transport, placement, fault):
    config = write_pipeline(tmp_path, {**TRANSPORTS[transport], **PLACEMENTS[placement]})
    pcap, faults = send_to_pcap(config, "--acquisitions", ACQUISITIONS, "--size", SIZE, "--distance", DISTANCE,
                                *FAULTS[fault])
    recording = replay(config, pcap)
    report, counts = recording.report(), Counter(f["fault"] for f in faults)
    assert report["frames"] == len(read_pcap(pcap)) and report["control"] == 0
    assert report["dropped"].get("bad_icrc", 0) == counts["corrupt"]
    assert report["congestion"]["ecn_marked"] == counts["ecn"]
    assert bool(faults) == (fault != "clean")

    gone = set() if transport == "rc" else messages_hit(faults, "loss", "corrupt")
    repeated = 0
    if placement in ("arrival", "packed"):
        order = arrived_messages(recording)
        assert order == sorted(set(order)) or (transport != "rc" and counts["reorder"] + counts["duplicate"])
        whole, repeated = set(order), len(order) - len(set(order))
    else:
        whole, holes = placed_messages(recording, 1 if "write" in placement else SIZE)
        assert all(f["message"] * SIZE + f["offset"] in holes for f in faults
                   if f["fault"] in ("loss", "corrupt") and transport != "rc")

    # UC may give up a message whose packets are out of order, and the one that a late packet interrupts.
    late = messages_hit(faults, "reorder", "duplicate") if transport == "uc" else set()
    at_risk = {message + ahead for message in late for ahead in range(3)}
    assert set(range(MESSAGES)) - gone - at_risk <= whole <= set(range(MESSAGES)) - gone
    assert report["streams"]["s"]["messages"] == len(whole) + repeated
    if transport == "ud":
        assert report["accepted"] == len(whole) + repeated
        assert repeated + sum(report["dropped"].get(why, 0) for why in ("duplicate", "late")) == counts["duplicate"]


@pytest.mark.parametrize("options", [["--ipv6"], ["--vlan", 7], ["--ipv6", "--vlan", 7, "--unpadded"],
                                     ["--immediate", "every"]], ids=str)
@pytest.mark.parametrize("transport, placement", [("ud", "psn"), ("uc", "write"), ("rc", "psn")])
def test_header_variants(tmp_path, transport, placement, options):
    config = write_pipeline(tmp_path, {**TRANSPORTS[transport], **PLACEMENTS[placement]})
    recording = replay(config, send_to_pcap(config, "--acquisitions", 2, "--size", SIZE, *options)[0])
    assert recording.data() == patterns(2 * PER_BUFFER, SIZE)
    assert recording.report()["dropped"] == {}


@pytest.mark.parametrize("stream, options", [
    (SLOTS, ["--psn", "restart"]),
    ({**SLOTS, "acquisition_gap_ms": 5}, ["--psn", "restart"]),
    ({**SLOTS, "acquisition_gap_ms": 5}, []),
    (SLOTS, []),
    (PLACEMENTS["immediate"], ["--psn", "constant"]),
    (PLACEMENTS["counter"], ["--psn", "constant", "--counter", "restart"]),
], ids=["restart", "restart_after_pause", "pause", "count", "constant_psn", "counter_restarts"])
def test_losing_the_ends_of_an_acquisition_shifts_nothing(tmp_path, stream, options):
    lost = {99, 200, 299, 300, 301, 599}
    config = write_pipeline(tmp_path, {**UD, **stream})
    pcap, _ = send_to_pcap(config, "--acquisitions", ACQUISITIONS, "--fault", ",".join(f"loss@{n}" for n in lost),
                           *options)
    assert placed_messages(replay(config, pcap), SIZE)[0] == set(range(MESSAGES)) - lost


def test_a_constant_psn_is_served_by_arrival(tmp_path):
    config = write_pipeline(tmp_path, {**UD, **PLACEMENTS["arrival"]})
    recording = replay(config, send_to_pcap(config, "--acquisitions", 2, "--psn", "constant")[0])
    assert recording.data() == patterns(2 * PER_BUFFER, SIZE)
    assert [buffer["unplaced_loss"] for buffer in recording.buffers()] == [None, None]


def test_a_late_receiver_finds_the_boundary_from_the_pauses(tmp_path):
    config = write_pipeline(tmp_path, {**UD, "message_size": SIZE, "messages_per_buffer": PER_BUFFER,
                                       "acquisition_gap_ms": 5})
    recording = replay(config, send_to_pcap(config, "--acquisitions", 4, "--skip", 37)[0])
    assert [buffer["aligned"] for buffer in recording.buffers()] == [False, True, True, True]
    assert recording.data()[SIZE * PER_BUFFER:] == patterns(4 * PER_BUFFER, SIZE)[SIZE * PER_BUFFER:]


def test_a_counter_may_stay_in_the_data(tmp_path):
    config = write_pipeline(tmp_path, {**UD, **SLOTS, "placement": "counter", "counter": {"offset": 8, "width": 4}})
    recording = replay(config, send_to_pcap(config, "--reorder", 0.1)[0])
    assert recording.data() == b"".join(pattern(i, 8) + i.to_bytes(4, "big") + pattern(i, SIZE)[12:]
                                        for i in range(PER_BUFFER))


def test_streams_of_every_transport_share_a_link(tmp_path):
    streams = [{**TRANSPORTS[name], **SLOTS, "name": name, "qpn": 10 + i} for i, name in enumerate(TRANSPORTS)]
    config = write_pipeline(tmp_path, *streams)
    recording = replay(config, send_to_pcap(config, "--acquisitions", 2)[0])
    for stream in streams:
        assert recording.data(stream["name"]) == patterns(2 * PER_BUFFER, SIZE, stream["qpn"])


def test_multicast(tmp_path):
    config = write_pipeline(tmp_path, {**UD, **SLOTS, "multicast_group": "239.129.2.3"})
    pcap, _ = send_to_pcap(config)
    assert read_pcap(pcap)[0][1][:6] == bytes.fromhex("01005e010203")
    assert replay(config, pcap).data() == patterns(PER_BUFFER, SIZE)
