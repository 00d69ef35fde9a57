"""`rocerx recv` on virtual DPDK ports: stopping, watching, memory and faults."""
import contextlib
import os
import pty
import re
import signal
import subprocess
import sys
import time
import urllib.request
import uuid
from pathlib import Path

import pytest
from conftest import ROCERX, rocerx
from receiving import (EAL, corrupted, outcome, payload, payloads, port_playing, recording_options, running, slots,
                       ud_frame, ud_frames, wait_for, write_pipeline)

IDLE_PORT = ["--vdev", "net_null0,no-rx=1"]
NEVER = 3600 * 1000  # as timeout_ms


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signals_deliver_the_open_buffer(tmp_path, number):
    with running(tmp_path, *port_playing(tmp_path, ud_frames(range(11))), "--",
                 *recording_options(tmp_path, [slots(timeout_ms=NEVER)]), "--fail-on-loss") as recv:
        recv.expect("frames 11, accepted 11")
        recv.process.send_signal(number)  # twice, as timeout(1) does
        assert "\033" not in recv.end(number)
    run = outcome(tmp_path)
    assert run.data() == payloads(range(11)) + bytes(5 * 920)
    assert [line["closed"] for line in run.index()] == ["full", "shutdown"]


def test_duration_ends_a_run_on_a_port_that_never_runs_dry(tmp_path):
    rocerx("recv", *EAL, "--vdev", "net_null0", "--", *recording_options(tmp_path, [slots()]), "--duration", "0.05")
    run = outcome(tmp_path)
    assert run.drops == {"not_roce": run.report["frames"]}


def test_dry_run_shows_the_plan_and_makes_nothing(tmp_path):
    plan = rocerx("recv", *EAL, *IDLE_PORT, "--", *recording_options(tmp_path, [slots("radar")]), "--dry-run").stdout
    assert all(word in plan for word in ("net_null0", "radar", "lcore 1", "flow create"))
    assert [path.name for path in tmp_path.iterdir()] == ["pipeline.yaml"]


def test_listening_needs_no_pipeline(tmp_path):
    frames = ud_frames(range(5), 4096, qpn=0x4d2, port=4784)
    with running(tmp_path, *port_playing(tmp_path, frames + [corrupted(frames[0])]), "--", "--udp-port", "any") as recv:
        recv.expect("frames 6, RoCE with a right ICRC 5")
        assert "0x4d2" in recv.end()


def test_drops_are_explained_captured_and_exported_while_running(tmp_path):
    bad = corrupted(ud_frame(0, payload(0)))
    frames = [bad] + [ud_frame(0, payload(n)) for n in range(200)]
    with running(tmp_path, *port_playing(tmp_path, frames), "--", *recording_options(tmp_path, [slots()]),
                 "--metrics", "0", "--capture", tmp_path / "drops.pcapng") as recv:
        recv.expect("`placement: arrival`")
        recv.expect("frames 201")
        assert re.search(r"warning: .*bad_icrc", recv.log.read_text())
        url = re.search(r"http://127\.0\.0\.1:\d+/metrics", recv.log.read_text())[0]
        metrics = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60).read().decode()
        assert re.search(r'reason="bad_icrc"} 1\b', metrics)
        recv.end()
    assert bad in (tmp_path / "drops.pcapng").read_bytes()


def test_a_terminal_gets_a_table_that_is_redrawn(tmp_path):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    screen = bytearray()

    def redrawn():
        with contextlib.suppress(BlockingIOError):
            screen.extend(os.read(ours, 65536))
        return b"\033[23A" in screen

    streams = [slots(f"s{i}", qpn=2 + i) for i in range(40)]
    with running(tmp_path, *port_playing(tmp_path, ud_frames(range(16))), "--", *recording_options(tmp_path, streams),
                 stderr=theirs, env=os.environ | {"TERM": "xterm"}) as recv:
        wait_for(redrawn)
        recv.end()
    os.close(ours)
    os.close(theirs)
    assert re.search(rb"s0 +[\d.]+ +16 +2 +0 ", screen) and b"and 21 more streams" in screen


def threads(process):
    return [int(task.name) for task in Path(f"/proc/{process.pid}/task").iterdir()]


def status(task, field):
    return int(re.search(rf"\n{field}:\s*(\d+)", Path(f"/proc/{task}/status").read_text())[1])


@pytest.mark.parametrize("lcores", [1, 2])
def test_a_few_sleeping_threads_serve_256_streams_off_the_polling_cpu(tmp_path, lcores):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    eal = [*EAL[:-2], "-l", ",".join(map(str, cpus[-lcores:])), *IDLE_PORT]
    streams = [slots(f"s{i}", qpn=2 + i) for i in range(256)]
    with running(tmp_path, *eal, "--", *recording_options(tmp_path, streams)) as recv:
        recv.expect("Mpps")
        assert len(threads(recv.process)) < 12
        wakeful = [thread for thread in threads(recv.process) if status(thread, "voluntary_ctxt_switches") >= 5]
        assert sum(cpus[-1] not in os.sched_getaffinity(thread) for thread in wakeful) >= 3  # status, monitor, consumer
        recv.end()


class Memif:
    """A receiver's port, and senders that connect to it."""

    def __init__(self, folder, streams):
        self.folder, self.socket = folder, f"socket=rocerx-{uuid.uuid4().hex},bsize=4352"  # an abstract socket
        self.config = write_pipeline(folder, streams)

    def recv(self, eal=EAL, **options):
        return running(self.folder, *eal, "--vdev", f"net_memif0,role=server,{self.socket}", "--",
                       "--config", self.config, "--report", self.folder / "report.json", **options)

    def send(self, *options):
        return running(self.folder, *EAL, "--vdev", f"net_memif0,role=client,{self.socket}", "--",
                       "--config", self.config, *options, command="send")


def buffers_seen(recv):
    assert recv.process.poll() is None, recv.log.read_text()
    return int([0, *re.findall(r"; buffers (\d+)", recv.log.read_text())][-1])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_reception_goes_on_after_a_memif_peer_ends(tmp_path, number):
    link = Memif(tmp_path, [slots(count=1000, buffers=16)])
    with link.recv() as recv:
        recv.expect("receiving")
        for returning in (False, True):
            before = buffers_seen(recv)
            with link.send("--acquisitions", 0) as send:
                wait_for(lambda: buffers_seen(recv) > before + 16)
                recv.expect("link is up" if returning else "Mpps")
                send.process.send_signal(number)
                send.process.wait(60)
            recv.expect("link is down")
            lines = recv.log.read_text().count("Mpps")
            wait_for(lambda: recv.log.read_text().count("Mpps") > lines + 1 or recv.process.poll() is not None)
        recv.end()
    assert outcome(tmp_path).report["streams"]["s"]["restarts"] >= 1


def is_connected(recv):
    assert recv.process.poll() is None, recv.log.read_text()
    return "memfd:memif" in Path(f"/proc/{recv.process.pid}/maps").read_text()


def test_memif_peers_may_come_and_go_in_the_middle_of_a_burst(tmp_path):
    """On one CPU, DPDK's interrupt thread takes the CPU from the lcore wherever that is, to unmap the peer's rings."""
    link, cpu = Memif(tmp_path, [slots(count=1000, buffers=16)]), min(os.sched_getaffinity(0))
    with link.recv([*EAL[:-1], f"(0-1)@{cpu}"], prefix=["taskset", "-c", str(cpu)]) as recv:
        recv.expect("receiving")
        for number in 5 * [signal.SIGTERM, signal.SIGKILL]:
            with link.send("--acquisitions", 0) as send:
                wait_for(lambda: is_connected(recv) and buffers_seen(recv))
                time.sleep(0.2)
                send.end(number, status=0 if number == signal.SIGTERM else -number)
            wait_for(lambda: not is_connected(recv))
        recv.end()
    assert outcome(tmp_path).report["accepted"] > 0


def test_memory_is_bounded_and_flat(tmp_path):
    if b"san.so" in subprocess.check_output(["ldd", ROCERX]):
        pytest.skip("a sanitizer adds memory of its own")
    link = Memif(tmp_path, [slots(count=256, buffers=512)])
    plan = rocerx("recv", *EAL, *IDLE_PORT, "--", "--config", link.config, "--dry-run").stdout
    pools = float(re.search(r"([\d.]+) MB of pools", plan)[1]) * 1e6
    with link.recv() as recv:
        recv.expect("receiving")
        with link.send("--acquisitions", 0, "--loss", 0.001, "--corrupt", 0.001):
            wait_for(lambda: buffers_seen(recv) > 1024, 200)
            early, buffers = status(recv.process.pid, "RssAnon"), buffers_seen(recv)
            wait_for(lambda: buffers_seen(recv) > buffers + 8000, 200)
            assert status(recv.process.pid, "RssAnon") - early < 256
            assert status(recv.process.pid, "VmHWM") * 1024 < 512 * 256 * 920 + pools + 64e6
            recv.end()


def test_a_second_receiver_is_told_how_to_share_the_host(tmp_path):
    def options(name, *eal):
        folder = tmp_path / name
        folder.mkdir(exist_ok=True)
        port = [option for option in port_playing(folder, ud_frames(range(8))) if option != "--no-shconf"]
        return [*eal, *port, "--", *recording_options(folder, [slots()])]

    environment = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path), "RUNTIME_DIRECTORY": str(tmp_path)}
    with running(tmp_path, *options("a"), env=environment) as first:
        first.expect("frames 8,")
        refusal = rocerx("recv", *options("b"), status=1, env=environment).stderr
        assert refusal.count("rocerx: error") == 1 and "--file-prefix" in refusal
        rocerx("recv", *options("b", "--file-prefix", "b"), "--count", 1, env=environment)
        first.end()
    assert outcome(tmp_path / "a").data() == outcome(tmp_path / "b").data() == payloads(range(8))


def test_no_hugepages_gives_one_message(tmp_path):
    if any(path.read_text().strip() != "0" for path in Path("/sys/kernel/mm/hugepages").glob("*/nr_hugepages")):
        pytest.skip("this host has hugepages")
    done = rocerx("recv", *EAL[1:], *IDLE_PORT, "--", *recording_options(tmp_path, [slots()]), status=1)
    assert done.stderr.count("rocerx: error") == 1 and "--no-huge" in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_missing_port_is_named(tmp_path):
    options = recording_options(tmp_path, [slots()], ports=[{"name": "nic", "device": "net_absent0"}])
    assert "net_absent0" in rocerx("recv", *EAL, *IDLE_PORT, "--", *options, status=2).stderr


@pytest.fixture
def in_namespace():
    """The prefix of a command that runs beside the veth pair `near` and `far`."""
    if os.geteuid() != 0 or subprocess.run(["unshare", "-n", "true"]).returncode:
        pytest.skip("a network namespace needs root")
    command = ["unshare", "-n", "sh", "-c", "echo; read _"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        prefix = ["nsenter", "-n", "-t", str(holder.pid)]
        subprocess.run([*prefix, "ip", "-batch", "-"], check=True, text=True,
                       input="link add near type veth peer name far\nlink set near up\nlink set far up\n")
        yield prefix


def test_reception_goes_on_after_the_link_was_down(tmp_path, in_namespace):
    def send(numbers):
        program = ("import socket, sys; s = socket.socket(socket.AF_PACKET, socket.SOCK_RAW); s.bind(('far', 0))\n"
                   "for line in sys.stdin: s.send(bytes.fromhex(line))")
        subprocess.run([*in_namespace, sys.executable, "-c", program], check=True, text=True,
                       input="\n".join(frame.hex() for frame in ud_frames(numbers)))

    def set_link(state):
        subprocess.run([*in_namespace, "ip", "link", "set", "near", state], check=True)
        show = [*in_namespace, "ip", "link", "show", "near"]
        wait_for(lambda: f"state {state.upper()}" in subprocess.check_output(show, text=True))

    with running(tmp_path, *EAL, "--vdev", "net_af_packet0,iface=near", "--",
                 *recording_options(tmp_path, [slots(timeout_ms=NEVER)]), prefix=in_namespace) as recv:
        recv.expect("receiving")
        send(range(5))
        recv.expect("accepted 5,")
        set_link("down")
        set_link("up")
        send(range(6, 16))
        recv.expect("accepted 15,")
        recv.end()
    assert outcome(tmp_path).data() == payloads(range(5)) + bytes(920) + payloads(range(6, 16))
