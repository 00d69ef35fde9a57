"""Writes a fuzz target's first inputs, made from the recorded captures and the shipped pipelines."""
import gzip
import struct
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CAPTURES = sorted((ROOT / "tests" / "captures").glob("*.pcap"))


def first_frame(capture):
    data = capture.read_bytes()
    return data[40:40 + struct.unpack_from("<I", data, 32)[0]]


def captures():
    for capture in CAPTURES[::4]:
        yield capture.read_bytes()[:3000]
        yield gzip.compress(capture.read_bytes()[:1500])
        yield subprocess.check_output(["editcap", "-F", "pcapng", "-s", "200", "-r", capture, "-", "1-4"])


def hex_dumps():
    for capture in CAPTURES[::4]:
        frame = first_frame(capture)[:200]
        rows = [(at, frame[at:at + 16]) for at in range(0, len(frame), 16)]
        yield frame.hex().encode()
        yield "".join(f"{at:04x}   {row.hex(' ')}   ....\n" for at, row in rows).encode()
        yield "".join(f"\t0x{at:04x}:  {row.hex(' ', -2)}\n" for at, row in rows).encode()


SEEDS = {
    "frames": lambda: map(first_frame, CAPTURES),
    "streams": lambda: [bytes(range(200))],
    "captures": captures,
    "hex": hex_dumps,
    "config": lambda: (pipeline.read_bytes() for pipeline in (ROOT / "config").glob("*.yaml")),
}

if __name__ == "__main__":
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[sys.argv[1]]()):
        (folder / f"seed{number}").write_bytes(seed)
