"""`rocerx recv --pcap`: replay, options, messages and exit statuses."""
import json
import os
import re
import resource
import signal
import struct
import subprocess

import pytest
from conftest import ROCERX, rocerx
from receiving import (ETHERNET, corrupted, outcome, payload, payloads, pcap, read_pcap, recording_options, replay,
                       running, slots, ud_frame, ud_frames, wait_for, write_capture, write_pipeline)


def test_help_and_version():
    assert re.fullmatch(r"rocerx \d+\.\d+\.\d+\n", rocerx("--version").stdout)
    assert "recv" in rocerx("--help").stdout
    assert "--pcap" in rocerx("recv", "--help").stdout
    assert rocerx("help", "recv").stdout == rocerx("recv", "-h").stdout
    assert "Usage" in rocerx(status=2).stderr
    assert "'receive'" in rocerx("receive", status=2).stderr


@pytest.mark.parametrize("options, named", [
    (["--bogus"], "--bogus"), (["--duration", "-1"], "--duration"), (["--duration", "nan"], "--duration"),
    (["--duration", "5s"], "--duration"), (["--count", "-1"], "--count"), (["--count", "0"], "--count"),
    (["--output", ""], "--output"), (["--rotate", "1GB"], "--output"), (["--udp-port", "5"], "--udp-port"),
    (["--capture", "c", "--capture-limit", "-5"], "--capture-limit"), (["--report", "input.pcap"], "same file"),
    (["--capture", "./input.pcap"], "same file"), (["--report", "pipeline.yaml"], "same file"),
    (["--output", "out", "--report", "out/s.bin"], "recording"), (["--output", "-", "--report", "-"], "both"),
    (["-l", "0-1"], "before a `--`"),
])
def test_bad_usage_is_status_2_and_changes_nothing(tmp_path, options, named):
    inputs = [write_pipeline(tmp_path, [slots()]), write_capture(tmp_path, ud_frames(range(8)))]
    before = {path: path.read_bytes() for path in inputs}
    done = rocerx("recv", "--config", "pipeline.yaml", "--pcap", "input.pcap", *options, status=2, cwd=tmp_path)
    assert named in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_failures_at_the_start_name_their_cause(tmp_path):
    capture = write_capture(tmp_path, ud_frames(range(8)))
    config = write_pipeline(tmp_path, [slots(qpm=3)])
    assert "qpm" in rocerx("recv", "--config", config, "--pcap", capture, status=2).stderr
    write_pipeline(tmp_path, [slots()])
    assert "absent.pcap" in rocerx("recv", "--config", config, "--pcap", tmp_path / "absent.pcap", status=1).stderr
    done = rocerx("recv", "--config", config, "--pcap", capture, "--report", tmp_path / "no" / "r.json", status=1)
    assert "r.json" in done.stderr and not done.stdout


def test_paths_stay_text(tmp_path):
    folder = tmp_path / "a b {0} $x 'é"
    folder.mkdir()
    assert replay(folder, [slots()], ud_frames(range(8))).data() == payloads(range(8))


def test_a_recording_is_never_replaced(tmp_path):
    replay(tmp_path, [slots()], ud_frames(range(8)))
    assert replay(tmp_path, [slots()], ud_frames(range(16)), status=2).data() == payloads(range(8))


def test_summary_explains_drops(tmp_path):
    frames = ud_frames(range(8))
    frames[3] = corrupted(frames[3])
    run = replay(tmp_path, [slots()], frames + [ud_frame(8, payload(8), qkey=5)])
    assert run.drops == {"bad_icrc": 1, "wrong_qkey": 1}
    assert run.index()[0]["missing"] == [{"first": 3, "count": 1, "cause": "bad_icrc"}]
    assert re.search(r"accepted +7\n", run.stdout) and re.search(r"bad_icrc +1 +the invariant CRC", run.stdout)
    assert "bad_icrc" in run.stderr and "0x11111111" in run.stderr


@pytest.mark.parametrize("buffers", [1, 2, 3])
def test_replay_waits_for_buffers_even_when_holes_keep_them_open(tmp_path, buffers):
    numbers = range(4000)
    run = replay(tmp_path, [slots(count=4, size=8, buffers=buffers)], ud_frames([n for n in numbers if n % 7 != 5], 8))
    assert run.drops == {}
    assert run.data() == b"".join(bytes(8) if n % 7 == 5 else payload(n, 8) for n in numbers)


def test_timeouts_follow_the_capture_and_time_may_go_back(tmp_path):
    times = [0, 1, 2, 3600 * 10**6, 5, 6]
    stream = {"name": "s", "transport": "ud", "qpn": 2, "qkey": 0x11111111, "buffer_size": 10000}
    run = replay(tmp_path, [stream], write_capture(tmp_path, ud_frames(range(6)), times))
    assert [(line["closed"], line["message_count"]) for line in run.index()] == [("timeout", 3), ("shutdown", 3)]
    assert run.index()[0]["first_time_ns"] == 1000 * 10**9


def test_many_streams(tmp_path):
    streams = [slots(f"s{i}", count=2, size=8, qpn=0x100 + i) for i in range(300)]
    frames = [ud_frame(n, payload(1000 * i + n, 8), qpn=0x100 + i) for n in range(10) for i in range(300)]
    run = replay(tmp_path, streams, frames)
    assert all(run.data(f"s{i}") == payloads(range(1000 * i, 1000 * i + 10), 8) for i in range(300))


def test_frames_find_their_port(tmp_path):
    ports = [{"name": name, "device": f"net_null{host}", "ip": [f"192.0.2.{host}"]}
             for name, host in (("a", 2), ("b", 3))]
    frames = [ud_frame(n, payload(100 * host + n), host=host) for n in range(8) for host in (2, 3)]
    run = replay(tmp_path, [slots("x", port="a"), slots("y", port="b")], frames, ports=ports)
    assert (run.data("x"), run.data("y")) == (payloads(range(200, 208)), payloads(range(300, 308)))


def test_a_stuck_psn_is_named_once_with_its_cures(tmp_path):
    run = replay(tmp_path, [slots()], [ud_frame(0, payload(n)) for n in range(200)])
    advice = [line for line in run.stderr.splitlines() if "PSN does not advance" in line and "stream 's'" in line]
    assert len(advice) == 1 and all(word in advice[0] for word in ("arrival", "immediate", "counter"))


def test_replies_hold_arp_and_cnps(tmp_path):
    arp = ETHERNET + struct.pack(">HHHBBH6s4B6s4B", 0x806, 1, 0x800, 6, 4, 1, ETHERNET[6:], 192, 0, 2, 1,
                                 bytes(6), 192, 0, 2, 2)
    run = replay(tmp_path, [slots(cnp=True)], [arp, ud_frame(0, payload(0), tos=3)], "--replies", tmp_path / "r.pcap",
                 ports=[{"name": "p", "ip": ["192.0.2.2"]}])
    answer, cnp = read_pcap(tmp_path / "r.pcap")
    assert answer[12:14] == b"\x08\x06" and answer[21] == 2 and cnp[42] == 0x81
    assert run.report["control"] == 1 and run.report["congestion"]["cnp_sent"] == 1


def test_capture_holds_dropped_frames_and_keeps_an_earlier_one(tmp_path):
    good, bad = ud_frame(0, payload(0)), corrupted(ud_frame(1, payload(1)))
    options = ["--config", write_pipeline(tmp_path, [slots()]), "--pcap", write_capture(tmp_path, [good, bad]),
               "--capture", tmp_path / "drops.pcapng"]
    rocerx("recv", *options)
    assert "drops.1.pcapng" in rocerx("recv", *options, "--capture-all").stderr
    first, second = ((tmp_path / name).read_bytes() for name in ("drops.1.pcapng", "drops.pcapng"))
    assert bad in first and b"bad_icrc" in first and good not in first
    assert bad in second and good in second


def test_listening_sums_up_the_traffic(tmp_path):
    frames = ud_frames(range(5), qpn=0x4d2, port=4784)
    capture = write_capture(tmp_path, frames + [corrupted(frames[0])])
    heard = rocerx("recv", "--pcap", capture, "--udp-port", "any").stdout
    assert "right ICRC 5" in heard and "bad_icrc 1" in heard and "0x4d2" in heard
    assert "right ICRC 0" in rocerx("recv", "--pcap", capture).stdout


def test_count_ends_the_run(tmp_path):
    run = replay(tmp_path, [slots()], ud_frames(range(4001)), "--count", 3, "--fail-on-loss")
    assert run.data() == payloads(range(24))


@pytest.mark.parametrize("frames, status", [
    (ud_frames(range(16)), 0), (ud_frames(range(15)), 1),
    (ud_frames([0, 1, 3, 4, 5, 6, 7]), 1), (ud_frames([*range(8), *range(16, 24)]), 1),
    ([corrupted(frame) for frame in ud_frames(range(8))], 1),
], ids=["nothing", "the last packet", "a hole", "a whole buffer", "everything"])
def test_fail_on_loss(tmp_path, frames, status):
    run = replay(tmp_path, [slots()], frames, "--fail-on-loss", status=status)
    assert ("--fail-on-loss" in run.stderr) == bool(status)


def test_standard_streams_carry_only_data(tmp_path):
    command = [ROCERX, "recv", "--config", write_pipeline(tmp_path, [slots()]), "--pcap", "-"]
    given = {"input": pcap(ud_frames(range(64))), "capture_output": True, "check": True, "timeout": 60}
    assert subprocess.run([*command, "--output", "-"], **given).stdout == payloads(range(64))
    done = subprocess.run([*command, "--report", "-", "--quiet"], **given)
    assert json.loads(done.stdout)["accepted"] == 64 and not done.stderr


def test_a_damaged_capture_fails_after_delivering(tmp_path):
    capture = tmp_path / "damaged.pcap"
    capture.write_bytes(pcap(ud_frames(range(12))) + b"\xff" * 2000)
    run = replay(tmp_path, [slots()], capture, status=1)
    assert run.data() == payloads(range(12)) + bytes(4 * 920) and run.stderr.count("error") == 1


def test_a_signal_ends_a_replay_from_a_silent_pipe(tmp_path):
    with running(tmp_path, *recording_options(tmp_path, [slots()]), "--pcap", "-", stdin=subprocess.PIPE) as recv:
        recv.process.stdin.write(pcap(ud_frames(range(12))))
        recv.process.stdin.flush()
        recv.expect("frames 12,")
        recv.end(signal.SIGINT)
    assert outcome(tmp_path).data() == payloads(range(12)) + bytes(4 * 920)


def catches(process, number):
    with open(f"/proc/{process.pid}/status") as status:
        return int(re.search(r"SigCgt:\s*(\w+)", status.read())[1], 16) >> number - 1 & 1


def test_a_signal_during_start_up_ends_in_order(tmp_path):
    options = recording_options(tmp_path, [slots()])
    text = options[1].read_text()
    options[1] = tmp_path / "slow.yaml"
    os.mkfifo(options[1])
    with running(tmp_path, *options, "--pcap", write_capture(tmp_path, ud_frames(range(8)))) as recv:
        wait_for(lambda: catches(recv.process, signal.SIGTERM))
        recv.process.send_signal(signal.SIGTERM)
        subprocess.run(["tee", options[1]], input=text.encode(), stdout=subprocess.DEVNULL, check=True, timeout=60)
        recv.end(None)
    assert outcome(tmp_path).report["frames"] == 0
    assert not list(tmp_path.glob("out/*")), "empty files would stand in the way of the next run"


def test_a_later_signal_kills_a_run_that_cannot_end(tmp_path):
    config, capture = write_pipeline(tmp_path, [slots()]), write_capture(tmp_path, ud_frames(range(4000)))
    with running(tmp_path, "--config", config, "--pcap", capture, "--output", "-", stdout=subprocess.PIPE) as recv:
        recv.expect("Mpps")
        wait_for(lambda: recv.process.send_signal(signal.SIGINT) or recv.process.poll() is not None)
        recv.end(None, status=-signal.SIGINT)


def test_a_closed_pipe_gives_one_message(tmp_path):
    config, capture = write_pipeline(tmp_path, [slots()]), write_capture(tmp_path, ud_frames(range(4000)))
    with running(tmp_path, "--config", config, "--pcap", capture, "--output", "-", "--report", tmp_path / "report.json",
                 stdout=subprocess.PIPE) as recv:
        assert recv.process.stdout.read(920) == payload(0)
        recv.process.stdout.close()
        log = recv.end(None, status=1)
    assert log.count("error") == 1 and "pipe" in log
    assert outcome(tmp_path).report["accepted"] >= 8


def limit(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


def test_a_full_disk_gives_one_message_and_whole_buffers(tmp_path):
    capture = write_capture(tmp_path, ud_frames(range(999)))
    done = rocerx("recv", *recording_options(tmp_path, [slots()]), "--pcap", capture,
                  status=1, preexec_fn=limit(resource.RLIMIT_FSIZE, 100000))
    assert done.stderr.count("error") == 1 and "s.bin" in done.stderr
    run = outcome(tmp_path)
    assert run.index() and run.data().startswith(payloads(range(8 * len(run.index()))))


def test_a_failed_allocation_gives_one_message(tmp_path):
    if b"san.so" in subprocess.check_output(["ldd", ROCERX]):
        pytest.skip("a sanitizer needs more address space than the limit")
    config = write_pipeline(tmp_path, [slots(count=304128)])
    done = rocerx("recv", "--config", config, "--pcap", write_capture(tmp_path, []), status=1,
                  preexec_fn=limit(resource.RLIMIT_AS, 600 << 20))
    assert re.fullmatch(r"rocerx: error: cannot allocate 1120 MB for the buffers: .*\n", done.stderr)
