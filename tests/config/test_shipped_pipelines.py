"""Each pipeline in config/ receives what `rocerx send` makes of it, byte for byte."""
import json
import re

import numpy as np
import pytest
from conftest import ROOT, rocerx

PIPELINES = sorted((ROOT / "config").glob("*.yaml"))
MANUAL = (ROOT / "docs" / "configuration.md").read_text()

# Each pipeline's QPNs by stream, the size of a message, and its sender's habits.
SENDERS = {
    "radar": ({"radar": 2}, 920, []),
    "ud-counter": ({"digitiser": 2}, 1024, ["--psn", "constant"]),
    "ud-arrival": ({"samples": 2, "events": 3}, 512, ["--psn", "constant", "--size", 512]),
    "uc-send": ({"spectra": 2}, 16384, []),
    "uc-write-cameras": ({"left": 2, "right": 3}, 4096, []),
    "rc-send": ({"events": 2}, 5001, ["--size", 5001, "--unpadded", "--first-psn", 123456]),
    "rc-send-immediate": ({"frames": 2}, 4096, ["--counter", "restart"]),
    "rc-write": ({"ring": 2}, 65536, ["--size", 65536, "--unpadded"]),
}
MESSAGES = 60


def payloads(qpn, size):
    """The pattern of docs/send.md, for every message."""
    first = [(qpn * 0x2545f4914f6cdd1d + (message + 1) * 0x9e3779b97f4a7c15) % 2**64 for message in range(MESSAGES)]
    steps = np.arange(-(-size // 8), dtype="<u8") * np.uint64(0xd1b54a32d192ed03)
    return np.bitwise_xor.outer(np.array(first, "<u8"), steps).view(np.uint8)[:, :size]


@pytest.mark.parametrize("pipeline", PIPELINES, ids=lambda path: path.stem)
def test_receives_its_sender(pipeline, tmp_path):
    streams, size, habits = SENDERS[pipeline.stem]
    capture, report = tmp_path / "sent.pcap", tmp_path / "report.json"
    rocerx("send", "--config", pipeline, "--pcap", capture, "--messages", MESSAGES, *habits)
    rocerx("recv", "--config", pipeline, "--pcap", capture, "--output", tmp_path, "--report", report)

    counted = json.loads(report.read_text())
    assert not any(counted["dropped"].values())
    assert list(counted["streams"]) == list(streams)
    for name, qpn in streams.items():
        recorded = np.fromfile(tmp_path / f"{name}.bin", np.uint8, MESSAGES * size)
        (tmp_path / f"{name}.bin").unlink()
        assert np.array_equal(recorded.reshape(MESSAGES, size), payloads(qpn, size))


def test_the_manual_has_every_pipeline_and_key():
    keys = re.findall(r'key\("(\w+)"', (ROOT / "src" / "config" / "keys.cpp").read_text())
    assert len(keys) > 40
    assert [name for name in keys + [path.name for path in PIPELINES] if f"`{name}`" not in MANUAL] == []


def test_a_mistake_is_refused_with_its_line_before_anything_is_made(tmp_path):
    pipeline = tmp_path / "radar.yaml"
    lines = (ROOT / "config" / "radar.yaml").read_text().replace("message_size", "mesage_size").splitlines()
    pipeline.write_bytes("\r\n".join(lines).encode("utf-16"))
    line = next(number for number, text in enumerate(lines, 1) if "mesage_size" in text)
    done = rocerx("recv", "--config", pipeline, "--pcap", "none.pcap", "--output", tmp_path / "out", status=2)
    assert f"{pipeline}:{line}: stream 'radar': unknown key 'mesage_size'; did you mean 'message_size'?" in done.stderr
    assert not (tmp_path / "out").exists()
