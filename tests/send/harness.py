"""Pipelines, the sender's pattern, recordings, and live processes in a network namespace."""
import contextlib
import ctypes
import json
import os
import re
import signal
import socket
import struct
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ROCERX, rocerx

PATIENCE = 180  # seconds; only a failing test waits this long
UD = {"transport": "ud", "qkey": 0x11111111}
UC = {"transport": "uc", "path_mtu": 256}
RC = {"transport": "rc", "path_mtu": 256, "peer_qpn": 0x77}
IP = "/usr/sbin/ip" if os.path.exists("/usr/sbin/ip") else "ip"


def write_pipeline(folder, *streams, name="pipeline", **keys):
    """JSON is YAML. A stream is called `s` and has QPN 2 unless it says otherwise."""
    file = folder / f"{name}.yaml"
    file.write_text(json.dumps({"streams": [{"name": "s", "qpn": 2, **stream} for stream in streams], **keys}))
    return file


def pattern(message, size, qpn=2):
    """The formula of docs/send.md."""
    key = qpn * 0x2545F4914F6CDD1D + (message + 1) * 0x9E3779B97F4A7C15
    words = [(key ^ j * 0xD1B54A32D192ED03) % 2**64 for j in range((size + 7) // 8)]
    return struct.pack(f"<{len(words)}Q", *words)[:size]


def patterns(count, size, qpn=2):
    return b"".join(pattern(message, size, qpn) for message in range(count))


def read_lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def read_pcap(file):
    """(nanoseconds, frame) for each record."""
    data, at, records = file.read_bytes(), 24, []
    while at < len(data):
        seconds, nanoseconds, size, _ = struct.unpack_from("<4I", data, at)
        records.append((seconds * 10**9 + nanoseconds, data[at + 16:at + 16 + size]))
        at += 16 + size
    return records


def sender_counts(text):
    """The counters in the summary of `rocerx send`, for one stream."""
    counts = {name: int(count) for name, count in re.findall(r", (\w+) (\d+)", text)}
    return {**counts, "frames": int(re.search(r"sent (\d+) frames", text)[1])}


def send_to_pcap(config, *options):
    """Returns the capture and the faults in it."""
    pcap, log = config.with_suffix(".pcap"), config.with_suffix(".faults")
    rocerx("send", "--config", config, "--pcap", pcap, "--fault-log", log, "--overwrite", *options)
    return pcap, read_lines(log)


class Recording:
    """What `rocerx recv` leaves of a run."""

    def __init__(self, config):
        self.folder, self.report_file = config.with_suffix(".out"), config.with_suffix(".report")
        self.options = ["--config", config, "--output", self.folder, "--report", self.report_file]

    def data(self, stream="s"):
        return (self.folder / f"{stream}.bin").read_bytes()

    def buffers(self, stream="s"):
        return read_lines(self.folder / f"{stream}.jsonl")

    def buffer_count(self, stream="s"):
        return (self.folder / f"{stream}.jsonl").read_text().count("\n")

    def report(self):
        report = json.loads(self.report_file.read_text())
        assert report["frames"] == report["accepted"] + report["control"] + sum(report["dropped"].values())
        report["dropped"] = {reason: count for reason, count in report["dropped"].items() if count}
        return report


def replay(config, pcap, *options):
    recording = Recording(config)
    rocerx("recv", *recording.options, "--pcap", pcap, *options)
    return recording


def eal(device):
    cpus = ",".join(map(str, os.sched_getaffinity(0)))
    return ["--no-huge", "--no-pci", "--no-shconf", "--no-telemetry", f"--lcores=0@({cpus})", "--vdev", device, "--"]


class Process:
    """A program in the background, with its messages in a file. Leaving a `with` block kills it."""

    def __init__(self, log, *command, stdout=None):
        self.log = log
        with open(log, "w") as file:
            self.child = subprocess.Popen([*map(str, command)], stdin=subprocess.DEVNULL, stdout=stdout or file,
                                          stderr=file)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.child.wait(10)
        self.child.kill()
        self.child.wait()
        print(f"--- {self.log.name}\n{self.text()}")

    def text(self):
        return self.log.read_text(errors="replace")

    def wait_until(self, condition, patience=PATIENCE):
        deadline = time.monotonic() + patience
        while not condition():
            assert (self.child.poll() is None or condition()) and time.monotonic() < deadline, self.text()
            time.sleep(0.02)

    def wait_for(self, words):
        self.wait_until(lambda: words in self.text())

    def finish(self, status=0, patience=PATIENCE):
        assert self.child.wait(patience) == status, self.text()
        return self.text()

    def interrupt(self):
        self.child.send_signal(signal.SIGINT)
        return self.finish()


@contextlib.contextmanager
def receiving(log, device, *options, prefix=(), stdout=None):
    """A live `rocerx recv` whose port has started."""
    with Process(log, *prefix, ROCERX, "recv", *eal(device), *options, stdout=stdout) as receiver:
        receiver.wait_for("rocerx: receiving")
        yield receiver


class Namespace:
    """A network namespace with a veth pair: `near` for senders, and `far`, with no address, for receivers."""

    def __init__(self):
        self.name = f"rocerx-{uuid.uuid4().hex[:12]}"
        self.prefix = [IP, "netns", "exec", self.name]

    def __enter__(self):
        made = subprocess.run([IP, "netns", "add", self.name], capture_output=True, text=True)
        if made.returncode:
            pytest.skip(f"a network namespace needs root: {made.stderr.strip()}")
        with contextlib.ExitStack() as undo:
            undo.push(self)
            self.ip("link add near mtu 9000 type veth peer name far mtu 9000")
            for link in "near", "far":
                self.ip(f"link set {link} addrgenmode none")
                self.ip(f"link set {link} up")
            undo.pop_all()
        return self

    def __exit__(self, *_):
        subprocess.run([IP, "netns", "del", self.name], check=True)

    def ip(self, words):
        return subprocess.run([IP, "-n", self.name, *words.split()], check=True, stdout=subprocess.PIPE,
                              text=True).stdout

    def call(self, function):
        """Calls it on a thread inside the namespace; the sockets that it makes stay there."""
        def inside():
            with open(f"/run/netns/{self.name}") as handle:
                assert ctypes.CDLL(None).setns(handle.fileno(), 0) == 0
            return function()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(inside).result()

    def socket(self, *kind):
        return self.call(lambda: socket.socket(*kind))
