"""Runs each suite of dpdk-tests, the engine on the driver double and on virtual ports, in a process of its own."""
import os
import subprocess

import pytest
from conftest import BUILD

PROGRAM = BUILD / "tests" / "dpdk" / "dpdk-tests"
LISTING = subprocess.run([PROGRAM, "--gtest_list_tests"], capture_output=True, text=True, check=True).stdout
SUITES = [line for line in LISTING.splitlines() if line.endswith(".")]
NAMESPACE = ["unshare", "--net"] if os.geteuid() == 0 else ["unshare", "--net", "--map-root-user"]
VETH = """
    PATH=$PATH:/usr/sbin:/sbin
    ip link add rocerx-near mtu 9000 type veth peer name rocerx-far mtu 9000
    ip address add 192.0.2.3/24 dev rocerx-near
    ip link set rocerx-near up
    ip link set rocerx-far up
    exec "$@"
"""


def run_suite(suite, prefix=()):
    done = subprocess.run([*prefix, PROGRAM, f"--gtest_filter={suite}*"], capture_output=True, text=True,
                          errors="replace", timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("suite", [suite for suite in SUITES if suite != "Veth."])
def test_suite(suite):
    run_suite(suite)


def test_veth():
    with_veth = [*NAMESPACE, "sh", "-ec", VETH, "sh"]
    if subprocess.run([*with_veth, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a network namespace with a veth pair")
    assert "SKIPPED" not in run_suite("Veth.", with_veth)
