"""`rocerx demo`, which is also the soak test."""
import re

from conftest import rocerx


def test_the_demo_needs_no_options():
    out = rocerx("demo", timeout=600).stdout
    assert out.count("279797760 bytes verified") == 10
    assert "never_arrived" in out and "bad_icrc" in out and "Mpps" in out and "OK:" in out


def test_a_short_soak_with_many_faults():
    out = rocerx("demo", "--packets", "2e7", "--fault-rate", "1e-3", "--seed", 7, timeout=900).stdout
    assert "buffers 66," in out and "PSN wraps 2" in out and "; 0 mbufs" in out and "OK:" in out
    assert int(re.search(r"(\d+) lost", out)[1]) > 15000


def test_the_verification_can_fail():
    done = rocerx("demo", "--no-icrc", "--fault-rate", "1e-4", status=1, timeout=600)
    assert "mismatch in acquisition 0" in done.stderr and "OK:" not in done.stdout
