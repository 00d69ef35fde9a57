"""Runs each GoogleTest suite in a process of its own, since a process can start the EAL only once."""
import subprocess

import pytest
from conftest import BUILD

UNITS = BUILD / "tests" / "unit-tests"
LISTING = subprocess.run([UNITS, "--gtest_list_tests"], capture_output=True, text=True, check=True).stdout
SUITES = [line.split()[0] for line in LISTING.splitlines() if line[:1].strip() and line.split()[0].endswith(".")]


@pytest.mark.parametrize("suite", SUITES)
def test_suite(suite):
    done = subprocess.run([UNITS, f"--gtest_filter={suite}*", "--gtest_brief=1"], capture_output=True, text=True,
                          errors="replace", timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
