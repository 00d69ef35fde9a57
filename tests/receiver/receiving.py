"""Frames, captures and runs of `rocerx recv`, made without the project's own code."""
import json
import os
import signal
import struct
import subprocess
import time
import zlib
from contextlib import contextmanager
from types import SimpleNamespace

from conftest import ROCERX, rocerx

QKEY = 0x11111111
ETHERNET = bytes.fromhex("020000000002 020000000001")
CPUS = ",".join(map(str, sorted(os.sched_getaffinity(0))[:8]))
EAL = ["--no-huge", "--no-pci", "--no-shconf", "--no-telemetry", "--lcores", f"(0-1)@({CPUS})"]


def payload(number, size=920):
    return (struct.pack(">I", number + 1) * (size // 4 + 1))[:size]


def ud_frame(psn, data, qpn=2, qkey=QKEY, port=4791, host=2, tos=0):
    pad = -len(data) % 4
    roce = struct.pack(">BBHIIII", 0x64, pad << 4, 0xffff, qpn, psn & 0xffffff, qkey, 7) + data + bytes(pad)

    def packet(tos, ttl, checksum, reserved):
        return (struct.pack(">BBHHHBBH8B", 0x45, tos, 32 + len(roce), 0, 0x4000, ttl, 17, checksum,
                            192, 0, 2, 1, 192, 0, 2, host)
                + struct.pack(">4H", 0xc000, port, 12 + len(roce), checksum) + roce[:4] + reserved + roce[5:])

    icrc = zlib.crc32(b"\xff" * 8 + packet(0xff, 0xff, 0xffff, b"\xff"))
    return ETHERNET + b"\x08\x00" + packet(tos, 64, 0, b"\0") + struct.pack("<I", icrc)


def ud_frames(numbers, size=920, **fields):
    return [ud_frame(number, payload(number, size), **fields) for number in numbers]


def payloads(numbers, size=920):
    return b"".join(payload(number, size) for number in numbers)


def corrupted(frame):
    return frame[:-8] + bytes([frame[-8] ^ 1]) + frame[-7:]


def pcap(frames, times=None):
    """Frames a microsecond apart, unless their times are given in microseconds."""
    records = (struct.pack("<4I", 1000 + at // 10**6, at % 10**6, len(frame), len(frame)) + frame
               for at, frame in zip(times or range(len(frames)), frames))
    return struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1) + b"".join(records)


def read_pcap(path):
    data, at, frames = path.read_bytes(), 24, []
    while at < len(data):
        size, = struct.unpack_from("<I", data, at + 8)
        frames.append(data[at + 16:at + 16 + size])
        at += 16 + size
    return frames


def slots(name="s", count=8, size=920, **keys):
    return {"name": name, "transport": "ud", "qpn": 2, "qkey": QKEY, "message_size": size,
            "messages_per_buffer": count, "first_psn": 0} | keys


def write_pipeline(folder, streams, **keys):
    path = folder / "pipeline.yaml"
    path.write_text(json.dumps({"streams": streams} | keys, indent=1))
    return path


def write_capture(folder, frames, times=None):
    path = folder / "input.pcap"
    path.write_bytes(pcap(frames, times))
    return path


def outcome(folder, **more):
    """The report and recording of a run, whose ledger must balance."""
    report = json.loads((folder / "report.json").read_text())
    assert report["frames"] == report["accepted"] + report["control"] + sum(report["dropped"].values())
    return SimpleNamespace(
        report=report, drops={reason: count for reason, count in report["dropped"].items() if count},
        data=lambda name="s": (folder / "out" / f"{name}.bin").read_bytes(),
        index=lambda name="s": [json.loads(line) for line in (folder / "out" / f"{name}.jsonl").open()], **more)


def recording_options(folder, streams, **keys):
    return ["--config", write_pipeline(folder, streams, **keys), "--output", folder / "out",
            "--report", folder / "report.json"]


def replay(folder, streams, capture, *options, status=0, **keys):
    """`capture` is a file or a list of frames."""
    if isinstance(capture, list):
        capture = write_capture(folder, capture)
    done = rocerx("recv", *recording_options(folder, streams, **keys), "--pcap", capture, *options, status=status)
    return outcome(folder, stdout=done.stdout, stderr=done.stderr)


def port_playing(folder, frames):
    """EAL options for a port that receives the frames once, at full speed."""
    return [*EAL, "--vdev", f"net_pcap0,rx_pcap={write_capture(folder, frames)},tx_pcap={folder / 'sent.pcap'}"]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


class Running:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def expect(self, text):
        wait_for(lambda: self.process.poll() is not None or text in self.log.read_text())
        assert text in self.log.read_text()

    def end(self, number=signal.SIGTERM, status=0):
        if number:
            self.process.send_signal(number)
        assert self.process.wait(60) == status, self.log.read_text()
        return self.log.read_text()


@contextmanager
def running(folder, *arguments, command="recv", prefix=(), **options):
    log = folder / f"{command}.log"
    with log.open("w") as file:
        process = subprocess.Popen([*prefix, ROCERX, command, *map(str, arguments)],
                                   **{"stdout": file, "stderr": file} | options)
    try:
        yield Running(process, log)
    finally:
        process.kill()
        process.wait()
