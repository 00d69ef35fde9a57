"""Two processes, over a veth pair and over shared memory."""
import socket
import struct
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ROCERX
from send.harness import (PATIENCE, RC, UC, UD, Namespace, Process, Recording, eal, pattern, patterns, receiving,
                          sender_counts, write_pipeline)

# The waits are long because a loaded machine may stall either side.
SLOTS = {"message_size": 920, "messages_per_buffer": 200, "buffers": 4, "first_psn": 0, "timeout_ms": 600_000}
PATIENT = ["--ack-timeout-ms", 100, "--retries", 1000]
FOR_EVER = ["--pause-ms", 1e6]
GENTLE = {"idle_sleep_us": 100}


@pytest.fixture
def namespace():
    with Namespace() as made:
        yield made


@pytest.fixture
def memif():
    """The receiver's device and the sender's."""
    device = f"net_memif0,socket=rocerx-{uuid.uuid4().hex}"
    return f"{device},role=server", f"{device},role=client"


def sending(config, device, *options, prefix=(), name="send"):
    return Process(config.parent / f"{name}.log", *prefix, ROCERX, "send", *eal(device), "--config", config, *options)


@pytest.mark.parametrize("stream, options", [
    ({**UD, **SLOTS}, ["--reorder", 0.05]),
    ({**UD, **SLOTS, "vlan": 12, "message_size": 4096}, ["--ipv6"]),
    ({**UC, **SLOTS}, ["--rate", 0.5]),
    ({**RC, **SLOTS}, ["--loss", 0.01, "--corrupt", 0.01, *PATIENT]),
], ids=["ud", "ud_jumbo_vlan_ipv6", "uc", "rc_lossy"])
def test_over_veth(tmp_path, namespace, stream, options):
    config = write_pipeline(tmp_path, stream, **GENTLE)
    recording = Recording(config)
    with receiving(tmp_path / "recv.log", "net_af_packet0,iface=far", *recording.options,
                   prefix=namespace.prefix) as receiver:
        with sending(config, "net_af_packet0,iface=near", "--acquisitions", 3, *options,
                     prefix=namespace.prefix) as sender:
            sender.finish()
        receiver.wait_until(lambda: recording.buffer_count() == 3)
        receiver.interrupt()
    assert recording.data() == patterns(600, stream["message_size"])
    assert recording.report()["streams"]["s"]["messages"] == 600


@pytest.mark.parametrize("family, protocol, own, address", [
    (socket.AF_INET, socket.IPPROTO_ICMP, "192.0.2.1/24", "192.0.2.2"),
    (socket.AF_INET6, socket.IPPROTO_ICMPV6, "2001:db8::1/64 nodad", "2001:db8::2"),
], ids=["arp", "neighbour_solicitation"])
def test_linux_resolves_and_pings_the_port(tmp_path, namespace, family, protocol, own, address):
    port = {"name": "nic", "ip": ["192.0.2.2", "2001:db8::2"], "announce_interval_s": 0}
    config = write_pipeline(tmp_path, {**UD, **SLOTS}, ports=[port], **GENTLE)
    recording = Recording(config)
    namespace.ip(f"address add {own} dev near")
    request, reply = (8, 0) if family == socket.AF_INET else (128, 129)
    body = b"\xff\xff\0\0" + b"\x12\x34\xed\xcb" * 10  # sums to zero, which makes ICMP's checksum easy
    with receiving(tmp_path / "recv.log", "net_af_packet0,iface=far", *recording.options,
                   prefix=namespace.prefix) as receiver, namespace.socket(family, socket.SOCK_RAW, protocol) as icmp:
        def answered():
            icmp.sendto(struct.pack(">BxH", request, 0xFFFF - (request << 8)) + body, (address, 0))
            try:
                while True:
                    answer, (source, *_) = icmp.recvfrom(2000)
                    if source == address and answer.endswith(body) and answer[-len(body) - 4] == reply:
                        return True
            except TimeoutError:
                return False

        icmp.settimeout(1)
        receiver.wait_until(answered)
        receiver.interrupt()
    mac = namespace.ip("-brief link show far").split()[2]
    assert mac in namespace.ip(f"neighbour show {address}")
    assert recording.report()["control"] >= 2 and recording.data() == b""


def test_rc_over_memif_mends_every_fault(tmp_path, memif):
    config = write_pipeline(tmp_path, {**RC, **SLOTS, "cnp": {"min_interval_us": 0}}, **GENTLE)
    recording = Recording(config)
    faults = [f"--{kind}=0.002" for kind in ("loss", "reorder", "duplicate", "corrupt", "ecn")]
    with receiving(tmp_path / "recv.log", memif[0], *recording.options) as receiver:
        with sending(config, memif[1], "--acquisitions", 10, "--window", 64, *faults, *PATIENT) as sender:
            counts = sender_counts(sender.finish())
        receiver.interrupt()
    assert recording.data() == patterns(2000, 920)
    assert min(counts[name] for name in ("loss", "acks", "naks", "retransmissions", "cnps")) > 0


def test_rc_waits_for_a_stalled_consumer(tmp_path, memif):
    config = write_pipeline(tmp_path, {**RC, **SLOTS, "buffers": 2}, **GENTLE)
    with receiving(tmp_path / "recv.log", memif[0], "--config", config, "--output", "-",
                   stdout=subprocess.PIPE) as receiver:
        with sending(config, memif[1], "--acquisitions", 20, *PATIENT) as sender:
            receiver.wait_for("no_buffer")
            data = ThreadPoolExecutor(1).submit(receiver.child.stdout.read)
            counts = sender_counts(sender.finish())
        receiver.interrupt()
    assert data.result(PATIENCE) == patterns(4000, 920)
    assert counts["rnr_naks"] > 0


@pytest.mark.parametrize("change, options, cause", [
    ({"rkey": 6}, PATIENT, "remote access error"),
    ({"qpn": 3}, ["--ack-timeout-ms", 10, "--retries", 2], "no ACK in 3 tries"),
], ids=["nak", "silence"])
def test_rc_gives_up_with_the_cause(tmp_path, memif, change, options, cause):
    stream = {**RC, "rkey": 5, "buffer_size": 4096}
    with receiving(tmp_path / "recv.log", memif[0], "--config", write_pipeline(tmp_path, stream, **GENTLE)):
        with sending(write_pipeline(tmp_path, {**stream, **change}, name="wrong"), memif[1], *options) as sender:
            assert cause in sender.finish(status=1)


def test_the_receiver_outlives_a_killed_memif_sender(tmp_path, memif):
    config = write_pipeline(tmp_path, {**UD, **SLOTS}, **GENTLE)
    recording = Recording(config)
    with receiving(tmp_path / "recv.log", memif[0], *recording.options) as receiver:
        for turn in range(3):
            with sending(config, memif[1], "--acquisitions", 0, "--skip", 200 * turn, *FOR_EVER) as sender:
                receiver.wait_until(lambda: recording.buffer_count() > turn)
                sender.child.kill()
        receiver.interrupt()
    assert recording.data() == patterns(600, 920)
    assert recording.report()["accepted"] == 600


def test_the_sender_notices_a_killed_memif_receiver(tmp_path, memif):
    config = write_pipeline(tmp_path, {**UD, **SLOTS}, **GENTLE)
    with receiving(tmp_path / "recv.log", memif[0], "--config", config, "--output", "-",
                   stdout=subprocess.PIPE) as receiver:
        with sending(config, memif[1], "--acquisitions", 0, "--rate", 0.1) as sender:
            assert receiver.child.stdout.read(920) == pattern(0, 920)
            receiver.child.kill()
            assert "link went down" in sender.finish(status=1)


def test_a_port_is_never_sent_more_than_the_rate(tmp_path):
    with sending(write_pipeline(tmp_path, {**UD, **SLOTS}), "net_null0,no-rx=1", "--rate", 0.0808, "--duration",
                 0.2) as sender:
        assert 0 < sender_counts(sender.finish())["frames"] <= 2002  # 100 us a frame


def test_an_interrupted_sender_ends_in_order(tmp_path, memif):
    with sending(write_pipeline(tmp_path, {**UD, **SLOTS}), memif[0]) as sender:
        sender.wait_for("waiting for the link")
        assert sender_counts(sender.interrupt())["frames"] == 0
