"""`recv --output` when the disk, the pipe or the process fails."""
import json
import os
import re
import signal
import subprocess
import time
import urllib.request

import pytest
from conftest import ROCERX, ROOT, rocerx

BUFFER_BYTES = 920 * 333  # large enough to go around the page cache, and not whole pages
BUFFERS = 12


class Run:
    """A capture, the command that records it, and the bytes of a recording that went well."""

    def __init__(self, folder):
        self.pipeline, capture = folder / "pipeline.yaml", folder / "sent.pcap"
        self.pipeline.write_text("streams: [{name: s, qpn: 2, qkey: 1, message_size: 920, messages_per_buffer: 333}]")
        rocerx("send", "--config", self.pipeline, "--pcap", capture, "--acquisitions", BUFFERS)
        self.capture = capture.read_bytes()
        self.arguments = ["recv", "--config", self.pipeline, "--pcap", capture, "--output"]
        rocerx(*self.arguments, folder)
        self.expected = (folder / "s.bin").read_bytes()
        assert len(self.expected) == BUFFERS * BUFFER_BYTES

    def check_listed_buffers(self, folder):
        lines = [json.loads(line) for line in (folder / "s.jsonl").read_text().split("\n")[:-1]]
        assert [line["offset"] for line in lines] == [number * BUFFER_BYTES for number in range(len(lines))]
        assert (folder / "s.bin").read_bytes().startswith(self.expected[:len(lines) * BUFFER_BYTES])
        return len(lines)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Run(tmp_path_factory.mktemp("recording"))


def test_a_pipe_gets_the_bytes_and_nothing_else(run):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with subprocess.Popen([ROCERX, *run.arguments, "-"], stdout=writer) as process, open(reader, "rb") as pipe:
        os.close(writer)
        assert pipe.read() == run.expected
    assert process.returncode == 0


def test_a_closed_pipe_ends_the_run_with_the_cause(run):
    with subprocess.Popen([ROCERX, *run.arguments, "-"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert b"its reader has closed it" in process.stderr.read()
    assert process.returncode == 1


def test_a_stalled_output_shows_as_no_buffer_in_the_metrics(run):
    eal = ["--no-huge", "--no-pci", "--no-shconf", "--no-telemetry", f"--lcores=(0,1)@{min(os.sched_getaffinity(0))}",
           f"--vdev=net_pcap0,rx_pcap={run.pipeline.parent / 'sent.pcap'}"]
    command = [ROCERX, "recv", *eal, "--", "--config", run.pipeline, "--output", "-", "--metrics", "0"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen([*command, "--duration", "60"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        url = next(line.split()[-1].decode() for line in process.stderr if b"metrics at" in line)
        metrics = {}
        while metrics.get("rocerx_frames_total") != str(BUFFERS * 333):
            lines = direct.open(url).read().decode().splitlines()
            metrics = dict(line.split() for line in lines if not line.startswith("#"))
        process.terminate()
        written, _ = process.communicate()
    assert int(metrics['rocerx_dropped_total{reason="no_buffer"}']) > 0
    assert written.startswith(run.expected[:4 * BUFFER_BYTES]) and process.returncode == 0


def test_a_full_disk_ends_the_run_and_keeps_whole_buffers(run, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                     'mount -t tmpfs -o size=1m none disk && { "$@"; status=$?; cp -r disk kept; exit $status; }', "sh"]
    if subprocess.run([*on_small_disk, "true"], cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("cannot mount a small file system in a namespace of our own")
    (tmp_path / "kept").rmdir()
    done = subprocess.run([*on_small_disk, ROCERX, *run.arguments, disk], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "s.bin: No space left on device (the disk is full)" in done.stderr
    assert run.check_listed_buffers(tmp_path / "kept") == 3
    assert (tmp_path / "kept" / "s.bin").stat().st_size == 3 * BUFFER_BYTES


def test_after_kill_9_every_listed_buffer_is_whole(run, tmp_path):
    command = [ROCERX, "recv", "--config", run.pipeline, "--pcap", "/dev/stdin", "--output", tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        half, index = len(run.capture) // 2, tmp_path / "s.jsonl"
        process.stdin.write(run.capture[:half])
        while not (index.exists() and index.stat().st_size) and process.poll() is None:
            time.sleep(0.001)
        process.stdin.write(run.capture[half:])
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert run.check_listed_buffers(tmp_path) > 0


def test_the_manual_has_every_counter_and_index_key(run):
    counters = (ROOT / "include" / "rocerx" / "counters.hpp").read_text().split("#define ROCERX_STREAM_COUNTERS")[1]
    names = re.findall(r'X\((\w+), "', counters)
    keys = json.loads((run.pipeline.parent / "s.jsonl").read_text().splitlines()[0])
    for page, words in (("metrics.md", names), ("recordings.md", keys)):
        manual = (ROOT / "docs" / page).read_text()
        assert words and [word for word in words if f"`{word}`" not in manual] == []
