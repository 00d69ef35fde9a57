"""Draws docs/rates.svg from the benchmark's JSON on standard input; docs/performance.md has the command."""
import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

WIRE_OVERHEAD = 90  # bytes around a UD payload over IPv4, with preamble, FCS and gap

runs = {int(run["name"].split("/")[2]): run for run in json.load(sys.stdin)["benchmarks"]
        if run["name"].startswith("path/ud/")}
sizes = sorted(runs)
plt.rcParams["svg.fonttype"] = "none"
figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
axes.plot(sizes, [runs[size]["Mpps"] for size in sizes], "o-", linewidth=2.5, label="rocerx")
for name in ("library", "copy", "ceiling"):
    axes.plot(sizes, [runs[size]["Mpps"] / runs[size][f"vs_{name}"] for size in sizes], ".-", label=name)
axes.plot(sizes, [100e3 / 8 / (size + WIRE_OVERHEAD) for size in sizes], "k--", label="100 Gb/s")
axes.set(xscale="log", yscale="log", xlabel="payload, bytes", ylabel="Mpps on one core")
for axis, ticks in ((axes.xaxis, [64 << step for step in range(7)]), (axes.yaxis, [3, 10, 30, 100, 300])):
    axis.set_ticks(ticks, map(str, ticks))
axes.minorticks_off()
axes.grid(alpha=0.3)
axes.legend()
figure.savefig(Path(__file__).resolve().parents[2] / "docs" / "rates.svg", metadata={"Date": None, "Creator": None})
