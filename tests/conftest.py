"""What every test needs: the built command and the recorded captures."""
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("ROCERX_BUILD", ROOT / "build"))
ROCERX = BUILD / "rocerx"
CAPTURES = ROOT / "tests" / "captures"
MANIFEST = {row["file"]: row for row in json.loads((CAPTURES / "manifest.json").read_text())["captures"]}
# Frames from hardware NICs belong to others, so they are read from beside the checkout where they exist.
PUBLIC_CAPTURES = ROOT.parent / "shared" / "captures" / "public"


def rocerx(*arguments, status=0, timeout=120, **options):
    """Runs the command and checks its exit status."""
    done = subprocess.run([ROCERX, *map(str, arguments)], capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture(autouse=True)
def no_hang():
    """Fails a test that is stuck, so that the others still run."""
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test hangs"))
    signal.setitimer(signal.ITIMER_REAL, 900, 5)  # and again, should its clean-up wait too
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)
