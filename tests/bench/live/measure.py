#!/usr/bin/python3
"""Times rocerx through the interfaces that users call, on virtual ports and files.

Contenders take turns, and each figure is the median over the turns. Build first: ninja -C build live-bench
"""
import argparse
import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / "build"
PROGRAMS = BUILD / "tests/bench/live"
ROCERX = BUILD / "rocerx"
PYTHON_DRAIN = ROOT / "src/python/examples/drain.py"
REFERENCE = ROOT / "config/radar.yaml"
EAL = ["--no-huge", "--no-pci", "--no-shconf", "--no-telemetry", "-m", "256"]
CPUS = sorted(os.sched_getaffinity(0))
OTHER_CPU, POLLING_CPU = CPUS[0], CPUS[-1]
SMALL_BUFFERS = """streams:
  - {name: radar, transport: ud, qpn: 2, qkey: 0x11111111, message_size: 920, messages_per_buffer: 1152,
     buffers: 256, first_psn: 0}
"""

Command = list[object]


class Options(NamedTuple):
    turns: int
    seconds: float
    scratch: Path


class Result(NamedTuple):
    mpps: float
    lost: float = 0  # the share of the frames


class Process:
    def __init__(self, command: Command, **environment: object) -> None:
        self.words = [str(word) for word in command]
        self.child = subprocess.Popen(self.words, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                                      env=os.environ | {name: str(value) for name, value in environment.items()})
        self.output = self.log = ""

    def await_receiving(self) -> None:
        assert self.child.stderr
        for line in self.child.stderr:
            self.log += line
            if line.rstrip().endswith("receiving"):
                return
        raise self.failure("ended before it received")

    def finish(self) -> None:
        self.output, log = self.child.communicate()
        self.log += log
        if self.child.returncode != 0:
            raise self.failure(f"ended with status {self.child.returncode}")

    def logged(self, pattern: str) -> float:
        match = re.search(pattern, self.log)
        if not match:
            raise self.failure(f"did not print '{pattern}'")
        return float(match[1])

    def failure(self, what: str) -> SystemExit:
        return SystemExit(f"{self.log}{' '.join(self.words)}: {what}")


@contextlib.contextmanager
def running(command: Command, **environment: object) -> Iterator[Process]:
    """Waits for the process at the end, or kills it after an error."""
    process = Process(command, **environment)
    try:
        yield process
        process.finish()
    finally:
        process.child.kill()
        process.child.wait()


def run(command: Command) -> Process:
    with running(command) as process:
        return process


def compare(title: str, contenders: dict[str, Callable[[], Result]], against: list[str], turns: int) -> None:
    results: dict[str, list[Result]] = {name: [] for name in contenders}
    for turn in range(turns):
        for name in list(contenders)[::-1 if turn % 2 else 1]:
            results[name].append(contenders[name]())
    print(f"{title:<52}{'Mpps':>9}{'slowest':>9}{'lost':>9}" + "".join(f"{'vs ' + name:>12}" for name in against))
    for name, own in results.items():
        rates = [result.mpps for result in own]
        ratios = [median(rate / other.mpps for rate, other in zip(rates, results[rival])) for rival in against]
        print(f"  {name:<50}{median(rates):9.3f}{min(rates):9.3f}{median(result.lost for result in own):9.2%}"
              + "".join(f"{ratio:12.2f}" for ratio in ratios))
    print(flush=True)


def drain(program: Command, arguments: Command, report: Path | None = None,
          meanwhile: Callable[[Process], None] = lambda process: None) -> Result:
    """The rate of accepted frames from a port that never runs dry. Counters come from `report` or standard output."""
    eal = [*EAL, "--lcores", f"0@{OTHER_CPU},1@{POLLING_CPU}", "--vdev", "net_null0,no-rx=1"]
    with running([*program, *eal, "--", *arguments], LD_PRELOAD=PROGRAMS / "endless_port.so",
                 PYTHONPATH=BUILD / "src/python") as process:
        meanwhile(process)
    counters = json.loads(report.read_text() if report else process.output)
    share = counters["accepted"] / counters["frames"]
    return Result(process.logged(r"endless port: (\S+) Mpps") * share, 1 - share)


def drain_observed(arguments: Command, scratch: Path) -> Result:
    """`recv` with a capture of its drops, and with metrics that are scraped once."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def scrape(process: Process) -> None:
        process.await_receiving()
        time.sleep(0.15)  # past the port's warm-up
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/metrics")
            if b"rocerx_" not in connection.getresponse().read():
                raise process.failure("served no metrics")

    capture = scratch / "drops.pcapng"
    capture.unlink(missing_ok=True)
    return drain([ROCERX, "recv"], [*arguments, "--metrics", port, "--capture", capture], meanwhile=scrape)


def interfaces(options: Options) -> None:
    if not any(BUILD.glob("src/python/rocerx/_native*.so")):
        raise SystemExit("the Python module is not built: meson configure build -Dpython=true; ninja -C build")
    small, report = options.scratch / "small.yaml", options.scratch / "report.json"
    small.write_text(SMALL_BUFFERS)
    for title, config in ("4 buffers of 280 MB", REFERENCE), ("256 buffers of 1 MB", small):
        common: Command = ["--config", config, "--duration", options.seconds, "--report"]
        compare(f"interfaces, {title}", {
            "recv": partial(drain, [ROCERX, "recv"], [*common, "-"]),
            "C++": partial(drain, [PROGRAMS / "drain"], [config, options.seconds]),
            "Python": partial(drain, [sys.executable, PYTHON_DRAIN], [*common, report], report),
            "recv --metrics --capture": partial(drain_observed, [*common, "-"], options.scratch),
        }, ["recv"], options.turns)


def over_memif(program: Command, arguments: Command, options: Options) -> Result:
    """The highest rate that loses nothing. A full memif holds the sender back, so the first try has no limit."""
    port = f"net_memif0,socket=/rocerx-bench-{os.getpid()}"
    limit: Command = []
    for _ in range(10):
        with running([*program, *EAL, "--lcores", f"0@{POLLING_CPU}", "--vdev", f"{port},role=server", "--",
                      *arguments]) as receiver:
            receiver.await_receiving()
            sender = run([ROCERX, "send", *EAL, "--lcores", f"0@{OTHER_CPU}", "--vdev", port, "--",
                          "--config", REFERENCE, "--pause-ms", 0, "--duration", options.seconds, *limit])
            receiver.child.send_signal(signal.SIGINT)
        if json.loads(receiver.output)["accepted"] == sender.logged(r"sent (\d+) frames"):
            return Result(sender.logged(r"(\S+) Mpps"))
        limit = ["--rate", 0.9 * sender.logged(r"(\S+) Gb/s")]
    raise receiver.failure("lost frames at every rate")


def memif(options: Options) -> None:
    baseline: Command = [PROGRAMS / "baseline_receiver"]
    compare("memif, from rocerx send in another process", {
        "recv": partial(over_memif, [ROCERX, "recv"], ["--config", REFERENCE, "--report", "-"], options),
        "library": partial(over_memif, baseline, ["library"], options),
        "free": partial(over_memif, baseline, ["free"], options),
    }, ["library", "free"], options.turns)


def latency(options: Options) -> None:
    print(run([PROGRAMS / "latency", *EAL, "--lcores", f"0@{POLLING_CPU}", "--", OTHER_CPU]).output, flush=True)


def whole_run(frames: int, command: Command, writes: Path | None = None, counts: bool = False) -> Result:
    """By the wall clock, start-up included. With `counts`, the command prints a report."""
    start = time.perf_counter()
    process = run(command)
    mpps = frames / (time.perf_counter() - start) / 1e6
    if writes:
        writes.unlink()
    return Result(mpps, 1 - json.loads(process.output)["accepted"] / frames if counts else 0)


def files(options: Options) -> None:
    capture, copy = options.scratch / "in.pcap", options.scratch / "out.pcap"
    for frames in 10_000, 3 * 304128:
        send: Command = [ROCERX, "send", "--config", REFERENCE, "--messages", frames, "--pcap"]
        run([*send, capture])
        size = capture.stat().st_size
        timed = partial(whole_run, frames)
        compare(f"files, {frames} frames, {size / 1e6:.0f} MB in the page cache", {
            "write": partial(timed, ["dd", "if=/dev/zero", f"of={copy}", "bs=1M", f"count={size}",
                                     "iflag=count_bytes"], copy),
            "send --pcap": partial(timed, [*send, copy], copy),
            "read": partial(timed, ["dd", f"if={capture}", "of=/dev/null", "bs=1M"]),
            "inspect": partial(timed, [ROCERX, "inspect", capture]),
            "recv --pcap": partial(timed, [ROCERX, "recv", "--config", REFERENCE, "--pcap", capture, "--report", "-"],
                                   counts=True),
        }, ["write", "read"], options.turns)
        capture.unlink()


def main() -> None:
    sections = {section.__name__: section for section in (interfaces, memif, latency, files)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(sections)}; by default all")
    parser.add_argument("--turns", type=int, default=5, help="of each contender (5)")
    parser.add_argument("--seconds", type=float, default=1, help="of traffic in a turn on a port (1)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in sections]:
        parser.error(f"no section '{unknown[0]}'; choose from {', '.join(sections)}")
    if arguments.turns < 1 or not arguments.seconds >= 0.3:
        parser.error("--turns must be at least 1, and --seconds at least 0.3")
    if len(CPUS) < 2:
        raise SystemExit("these benchmarks need two CPUs")
    if not (PROGRAMS / "latency").exists():
        raise SystemExit("build first: meson configure build -Dtests=true -Dpython=true; ninja -C build live-bench")
    with tempfile.TemporaryDirectory(prefix="rocerx-bench-") as scratch:
        for name in arguments.sections or sections:
            sections[name](Options(arguments.turns, arguments.seconds, Path(scratch)))


if __name__ == "__main__":
    main()
