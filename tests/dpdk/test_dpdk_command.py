"""The DPDK layer through the command, beside DPDK's own tools."""
import json
import os
import shutil
import subprocess
import time

import pytest
from conftest import ROCERX, rocerx

CPUS = ",".join(str(cpu) for cpu in sorted(os.sched_getaffinity(0))[:8])
BARE = ["--no-huge", "--no-pci", "--no-shconf"]
NULL_PORT = [*BARE, "--vdev", "net_null0"]
FILTERS = ['vlan: 10, source_ip: "2001:db8::1", source_udp_port: 5', "vlan: untagged, source_ip: 192.0.2.1", "", ""]


def lcores(count):
    return ["--lcores", f"(0-{count - 1})@({CPUS})" if count > 1 else f"0@({CPUS})"]


@pytest.fixture
def pipeline(tmp_path):
    path = tmp_path / "pipeline.yaml"
    path.write_text("streams:\n" + "".join(
        f"  - {{name: s{i}, transport: ud, qpn: {2 + i}, qkey: 1, message_size: 920, messages_per_buffer: 9, {more}}}\n"
        for i, more in enumerate(FILTERS)))
    return path


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def test_testpmd_parses_the_printed_rules(pipeline, tmp_path):
    plan = rocerx("recv", *NULL_PORT, *lcores(5), "--", "--config", pipeline, "--dry-run").stdout
    commands = [line.strip() for line in plan.splitlines() if line.strip().startswith("flow create")]
    for word in ("vlan vid", "eth type", "ipv4 src", "ipv6 src", "udp src", "queue index", "rss"):
        assert any(word in command for command in commands), word
    script = tmp_path / "commands"
    script.write_text("\n".join([*commands, "quit", ""]))
    done = subprocess.run([tool("dpdk-testpmd"), *NULL_PORT, "-m", "256", *lcores(2), "--", "-i", "--rxq=4",
                           "--total-num-mbufs=4096", f"--cmdline-file={script}"],
                          stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
    # A command that parses reaches the driver, which has no rules.
    assert (done.stdout + done.stderr).count("Caught PMD error") == len(commands), done.stdout + done.stderr


@pytest.mark.parametrize("count", [1, 2, 5])
def test_any_number_of_lcores_runs_in_the_memory_that_is_computed(pipeline, count):
    done = rocerx("recv", *NULL_PORT, *lcores(count), "--", "--config", pipeline, "--duration", 0.2, "--report", "-")
    report = json.loads(done.stdout)
    assert report["frames"] == report["dropped"]["not_roce"] > 0


@pytest.mark.parametrize("options, status, cause", [
    ([*BARE, "--no-such-option"], 2, "cannot start DPDK's EAL with '--no-huge"),
    ([*BARE, "--vdev", "net_bogus"], None, "device 'net_bogus'"),
    (BARE, 2, "DPDK found no port"),
    ([*NULL_PORT, "--vdev", "net_null1"], 2, "several ports (net_null0, net_null1)"),
    ([*NULL_PORT, "-m", "16"], 1, "Give the EAL more memory"),
])
def test_a_failure_names_its_cause(pipeline, options, status, cause):
    done = subprocess.run([ROCERX, "recv", *options, "--", "--config", pipeline, "--duration", "0.1"],
                          capture_output=True, text=True, timeout=120)
    assert done.returncode in ([status] if status else [1, 2])  # the errno for a bad device varies by release
    assert any(cause in line for line in done.stderr.splitlines() if line.startswith("rocerx")), done.stderr


def test_telemetry_shows_the_counters_of_the_report(pipeline, tmp_path):
    prefix = f"rocerx-test-{os.getpid()}"
    client = [tool("dpdk-telemetry.py"), "--file-prefix", prefix]
    queries = ["/rocerx/ledger", "/rocerx/streams", "/rocerx/streams,3", "/rocerx/stream,s1", "/rocerx/stream,other",
               "/rocerx/ports", "/rocerx/port,net_null0"]
    env = {**os.environ, "XDG_RUNTIME_DIR": str(tmp_path)}

    def ask():
        done = subprocess.run(client, input="\n".join(queries), env=env, capture_output=True, text=True, timeout=60)
        return [next(iter(json.loads(line).values())) for line in done.stdout.splitlines() if '{"/rocerx' in line]

    command = [ROCERX, "recv", *NULL_PORT, *lcores(2), f"--file-prefix={prefix}", "--", "--config", pipeline,
               "--report", "-", "--duration", "100"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as receiver:
        try:
            while not ((answers := ask()) and answers[0] and answers[0]["frames"]):
                assert receiver.poll() is None
                time.sleep(0.05)
        finally:
            receiver.terminate()
        report = json.load(receiver.stdout)

    ledger, streams, last_page, stream, unknown, ports, port = answers
    assert 0 < ledger["frames"] == ledger["dropped"]["not_roce"] <= report["frames"]
    assert ledger["dropped"].keys() == report["dropped"].keys()
    assert (streams, last_page, unknown, ports) == (["s0", "s1", "s2", "s3"], ["s3"], None, ["net_null0"])
    assert stream["messages"] == 0 and stream.items() <= report["streams"]["s1"].items()
    assert port["imissed"] == 0
