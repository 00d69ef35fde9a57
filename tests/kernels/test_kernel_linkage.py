"""Code built for one instruction set must stay out of reach of the CPUs that lack it."""
import platform
import subprocess

import pytest
from conftest import BUILD


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the vector kernels are for x86-64")
@pytest.mark.parametrize("name", ["sse", "avx2", "avx512"])
def test_a_kernel_is_reached_only_through_its_table(name):
    archive = BUILD / "src" / "kernels" / f"librocerx-{name}.a"
    listing = subprocess.check_output(["nm", "--defined-only", "--demangle", archive], text=True)
    symbols = [line.split(maxsplit=2)[1:] for line in listing.splitlines() if " " in line and not line.endswith(":")]
    assert f"rocerx::kernels::{name}" in [symbol for _, symbol in symbols]
    # The linker may use a global or weak function in place of the baseline's copy of it.
    assert [symbol for kind, symbol in symbols if kind in "TW"] == []
