"""A libibverbs program on Linux Soft-RoCE sends to a live `rocerx recv`. It needs root: `./run interop`.

One guest runs every case in turn. Its frames cross a relay, which drops some of those of the lossy cases:

    verbs_send, rxe0 | tap0 <-> relay <-> near | far <-> rocerx recv
"""
import contextlib
import itertools
import re
import select
import socket
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
from send.harness import Namespace, Process, Recording, receiving, write_pipeline

HERE = Path(__file__).resolve().parent
GUEST_LIMIT, CASE_LIMIT = 1500, 300  # seconds, for a slow machine that emulates its guest
FIRST_PSN, RKEY, ADDRESS, PER_BUFFER = 0xFFFFC0, 0x1234, 0x7F12_3456_0000, 32
ADDRESSES = {4: "192.0.2.2", 6: "2001:db8::2"}
STALLED_ADDRESS = "192.0.2.3"
ETH_P_ALL, SO_RCVBUFFORCE = 3, 33


@dataclass
class Case:
    transport: str
    op: str
    ip: int
    size: int
    mtu: int = 1024
    buffers: int = 2
    trouble: str = ""
    qpn: int = 0  # at both ends

    @property
    def name(self):
        return f"{self.transport}_{self.op}_ipv{self.ip}_{self.trouble}".strip("_")

    @property
    def count(self):
        return self.buffers * PER_BUFFER

    def stream(self):
        stream = {"name": self.name, "transport": self.transport, "qpn": self.qpn, "first_psn": FIRST_PSN,
                  "timeout_ms": 1000 * GUEST_LIMIT, "buffers": 2 if self.trouble == "stalled" else self.buffers}
        if self.transport == "ud":
            stream.update(qkey=0x11111111)
        else:
            stream.update(peer_qpn=self.qpn, path_mtu=self.mtu)
        if self.op.startswith("write"):
            return {**stream, "rkey": RKEY, "address": ADDRESS, "buffer_size": self.size * PER_BUFFER}
        return {**stream, "message_size": self.size, "messages_per_buffer": PER_BUFFER,
                "placement": "immediate" if self.op == "send_imm" and self.transport != "uc" else "psn"}

    def command(self):
        remote = STALLED_ADDRESS if self.trouble == "stalled" else ADDRESSES[self.ip]
        return (f"verbs_send --remote {remote} --transport {self.transport} --op {self.op} --qpn {self.qpn} "
                f"--local-qpn {self.qpn} --psn {FIRST_PSN} --rkey {RKEY} --vaddr {ADDRESS} --size {self.size} "
                f"--mtu {self.mtu} --count {self.count} --seconds {CASE_LIMIT}; echo {self.name} ended with $?")

    def data(self):
        return bytes(((i + 1) * 2654435761 + j * 2246822519) >> 24 & 0xFF
                     for i in range(self.count) for j in range(self.size))


def make_cases():
    cases = [Case("ud", op, ip, 920) for op in ("send", "send_imm") for ip in (4, 6)]
    shapes = itertools.cycle([(2501, 1024), (920, 1024), (9000, 4096), (700, 256), (4096, 4096)])
    cases += [Case(transport, op, ip, *next(shapes)) for transport in ("uc", "rc")
              for op in ("send", "send_imm", "write", "write_imm") for ip in (4, 6)]
    cases += [Case("rc", "send", 4, 2501, buffers=24, trouble="lossy"),
              Case("rc", "write_imm", 6, 2501, buffers=24, trouble="lossy"),
              Case("rc", "send", 4, 4096, buffers=20, trouble="stalled")]
    for index, case in enumerate(cases):
        case.qpn = 32 + index
    return cases


CASES = make_cases()
STALLED = CASES[-1]


def guest_script():
    """Verbs waits only a second for an address to resolve, so each is pinged first."""
    pings = [f"for try in $(seq 60); do ping -c 1 -W 2 {address} && break; done"
             for address in (*ADDRESSES.values(), STALLED_ADDRESS)]
    return "; ".join(pings + [case.command() for case in CASES])


def destination_qpn(frame):
    protocol, udp = (frame[20], 54) if frame[12:14] == b"\x86\xdd" else (frame[23], 34)
    is_roce = protocol == socket.IPPROTO_UDP and frame[udp + 2:udp + 4] == b"\x12\xb7"
    return int.from_bytes(frame[udp + 13:udp + 16], "big") if is_roce else None


@contextlib.contextmanager
def relay(namespace):
    """Joins tap0 and near, and loses one in each hundred frames of a lossy case, each way. Gives the counts."""
    lossy = {case.qpn for case in CASES if case.trouble == "lossy"}
    seen, lost, stop = Counter(), Counter(), threading.Event()

    def open_link(name):
        link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        link.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
        link.bind((name, ETH_P_ALL))
        return link

    def is_lost(way):
        hundred, place = divmod(seen[way], 100)
        seen[way] += 1
        return way[1] in lossy and place == (7 + 37 * hundred) % 100

    def forward():
        while not stop.is_set():
            for link in select.select([guest, host], [], [], 0.1)[0]:
                frame = link.recv(65536)
                way = ("data" if link is guest else "replies", destination_qpn(frame))
                if is_lost(way):
                    lost[way] += 1
                else:
                    (host if link is guest else guest).send(frame)

    guest, host = namespace.call(lambda: (open_link("tap0"), open_link("near")))
    with guest, host, ThreadPoolExecutor(1) as thread:
        forwarding = thread.submit(forward)
        try:
            yield lost
        finally:
            stop.set()
        forwarding.result()


def read_after_a_stall(receiver):
    receiver.wait_until(lambda: "no_buffer" in receiver.text(), GUEST_LIMIT)
    time.sleep(2)
    return receiver.child.stdout.read()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("softroce")
    subprocess.run(["cc", "-O2", "-Wall", "-o", folder / "verbs_send", HERE / "verbs_send.c", "-libverbs"], check=True)
    main = write_pipeline(folder, *(case.stream() for case in CASES[:-1]), name="main", idle_sleep_us=200,
                          ports=[{"name": "nic", "ip": list(ADDRESSES.values())}])
    slow = write_pipeline(folder, STALLED.stream(), name="slow", idle_sleep_us=200,
                          ports=[{"name": "nic", "ip": [STALLED_ADDRESS]}])
    result = SimpleNamespace(main=Recording(main), slow=Recording(slow))

    with contextlib.ExitStack() as stack:
        reader = stack.enter_context(ThreadPoolExecutor(1))
        namespace = stack.enter_context(Namespace())
        for words in "tuntap add tap0 mode tap", "link set tap0 addrgenmode none", "link set tap0 mtu 9000 up":
            namespace.ip(words)
        result.lost = stack.enter_context(relay(namespace))
        device = "net_af_packet0,iface=far"
        receiver = stack.enter_context(receiving(folder / "main.log", device, *result.main.options,
                                                 prefix=namespace.prefix))
        stalled = stack.enter_context(receiving(folder / "slow.log", device, "--config", slow, "--output", "-",
                                                "--report", result.slow.report_file, prefix=namespace.prefix,
                                                stdout=subprocess.PIPE))
        piped = reader.submit(read_after_a_stall, stalled)
        guest = stack.enter_context(Process(folder / "guest.log", HERE / "guest.sh", "-n", namespace.name, "-T",
                                            GUEST_LIMIT, "-b", folder / "verbs_send", "sh", "-c", guest_script()))
        result.guest_output = guest.finish(patience=2 * GUEST_LIMIT)
        receiver.interrupt()
        stalled.interrupt()
        result.piped = piped.result()
    return result


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_byte_arrives(run, case):
    assert re.search(rf"^{case.name} ended with 0\b", run.guest_output, re.MULTILINE), run.guest_output
    assert (run.piped if case is STALLED else run.main.data(case.name)) == case.data()

    counters = (run.slow if case is STALLED else run.main).report()["streams"][case.name]
    assert (counters["messages"], counters["missing"]) == (case.count, 0)
    if case.op == "write_imm":
        immediates = [message["immediate"] for buffer in run.main.buffers(case.name) for message in buffer["messages"]]
        assert immediates == list(range(case.count))
    if case.trouble == "lossy":
        assert min(run.lost["data", case.qpn], run.lost["replies", case.qpn], counters["naks_sent"]) > 0
    if case is STALLED:
        assert counters["rnr_naks_sent"] > 0


def test_every_address_answers_a_ping(run):
    assert set(re.findall(r"bytes from (\S+): ", run.guest_output)) == {*ADDRESSES.values(), STALLED_ADDRESS}


def test_no_frame_fails_a_check(run):
    """Each receiver also hears the other's traffic, and the guest's IPv6 chatter."""
    expected = {"not_roce", "wrong_destination", "duplicate", "out_of_sequence"}
    assert set(run.main.report()["dropped"]) <= expected
