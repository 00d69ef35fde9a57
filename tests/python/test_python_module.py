"""The Python module, over captures, a virtual port and recordings."""
import gc
import hashlib
import json
import logging
import os
import select
import shutil
import signal
import site
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD, CAPTURES, MANIFEST, ROOT
from conftest import rocerx as command

MODULE = BUILD / "src" / "python"
EXAMPLES = ROOT / "src" / "python" / "examples"
VERSION_1 = ROOT / "tests" / "export" / "version-1"
ENVIRONMENT = os.environ | {"PYTHONPATH": str(MODULE)}
EAL = ["--no-huge", "--no-pci", "--no-shconf", "--no-telemetry", f"--lcores=(0,1)@{min(os.sched_getaffinity(0))}"]

if not (MODULE / "rocerx").is_dir():
    pytest.skip("built without -Dpython=true", allow_module_level=True)
sys.path.insert(0, str(MODULE))
import rocerx  # noqa: E402

SLOTS = {"name": "s", "qpn": 2, "qkey": 1, "message_size": 100, "messages_per_buffer": 200, "first_psn": 0}
PACKED = {"name": "p", "qpn": 3, "qkey": 1, "buffer_size": 5000}
REGION = {"name": "w", "transport": "uc", "qpn": 4, "rkey": 5, "address": 4096, "buffer_size": 65536}


def send(folder, streams, *options):
    pipeline, capture = folder / "pipeline.json", folder / "sent.pcap"
    pipeline.write_text(json.dumps({"streams": streams}))
    command("send", "--config", pipeline, "--pcap", capture, *options)
    return pipeline, capture


def replay(pipeline, capture):
    return rocerx.Receiver(rocerx.load_config(pipeline), pcap=capture)


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], env=ENVIRONMENT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("buffers", [1, 2, 4])
def test_arrays_that_are_kept_hold_what_soft_roce_sent(buffers):
    row = MANIFEST["ud_send_920.pcap"]
    stream = {"name": "s", "qpn": row["dest_qpn"], "qkey": row["qkey"], "message_size": 920, "messages_per_buffer": 8,
              "buffers": buffers}
    config = rocerx.parse_config(json.dumps({"streams": [stream]}))
    with rocerx.Receiver(config, pcap=CAPTURES / row["file"]) as receiver:
        arrays = [buffer.array[:buffer.info.message_count] for buffer in receiver.stream("s")]
    assert receiver.statistics()["accepted"] == row["message_count"]
    del receiver
    gc.collect()
    assert arrays[0].shape == (8, 920) and len(arrays) > buffers
    assert hashlib.sha256(b"".join(arrays)).hexdigest() == row["sha256"]


def test_a_loop_is_lent_the_pools_own_memory(tmp_path):
    receiver = replay(*send(tmp_path, [SLOTS], "--acquisitions", 20))
    starts = [np.asarray(buffer).ctypes.data for buffer in receiver.stream("s")]
    assert len(starts) == 20 and len(set(starts)) == 4


def test_holes_are_zeroed_listed_and_logged(tmp_path, caplog):
    with caplog.at_level(logging.INFO), replay(*send(tmp_path, [SLOTS], "--fault", "loss@7,loss@8,corrupt@50")) as rx:
        buffer, = rx.stream("s")
    assert buffer.missing == [rocerx.Hole(7, 2, "never_arrived"), rocerx.Hole(50, 1, "bad_icrc")]
    assert np.array_equal(buffer.present, buffer.array.any(axis=1))
    assert buffer.info.aligned and buffer.info.sender.ip == "192.0.2.1"
    assert "bad_icrc" in caplog.text


def test_mistakes_are_config_errors(tmp_path):
    with pytest.raises(rocerx.ConfigError, match="<text>:1: unknown key 'stream'"):
        rocerx.parse_config("stream: []")
    pipeline, capture = send(tmp_path, [SLOTS])
    with pytest.raises(rocerx.ConfigError, match=r"no stream is named 't'; the pipeline has \['s'\]"):
        replay(pipeline, capture).stream("t")
    with pytest.raises(rocerx.Error, match="none.pcap"):
        replay(pipeline, tmp_path / "none.pcap").next()


def test_a_descriptor_shows_when_a_buffer_waits(tmp_path):
    with replay(*send(tmp_path, [SLOTS])) as receiver:
        stream = receiver.stream("s")
        assert select.select([stream], [], [], 60)[0] == [stream]
        assert stream.next(60).info.message_count == 200
        assert stream.next(60) is None


def test_a_recording_gives_the_same_buffers_as_the_receiver(tmp_path):
    pipeline, capture = send(tmp_path, [SLOTS, PACKED, REGION], "--acquisitions", 5, "--loss", 0.02,
                             "--immediate", "every")
    command("recv", "--config", pipeline, "--pcap", capture, "--output", tmp_path / "whole")
    command("recv", "--config", pipeline, "--pcap", capture, "--output", tmp_path / "rotated", "--rotate", 40000)

    def facts(buffer):
        return buffer.stream, buffer.array.shape, buffer.array.tobytes(), buffer.info, buffer.missing, buffer.messages

    live = [facts(buffer) for buffer in replay(pipeline, capture)]
    for folder in ("whole", "rotated"):
        for name in "spw":
            recorded = [facts(buffer) for buffer in rocerx.open_recording(tmp_path / folder / name)]
            assert recorded and recorded == [buffer for buffer in live if buffer[0] == name]

    whole, rotated = rocerx.open_recording(tmp_path / "whole/s.bin"), rocerx.open_recording(tmp_path / "rotated/s")
    assert isinstance(whole.array, np.memmap) and whole.array.shape == (5, 200, 100)
    assert [len(part) for part in rotated.parts] == [2, 2, 1]
    assert np.array_equal(rotated[-2].array, whole.array[3])
    with pytest.raises(rocerx.Error, match="rotated into 3 files"):
        rotated.array
    with pytest.raises(rocerx.Error, match="choose from"):
        rocerx.open_recording(tmp_path / "whole")


def test_format_version_1_opens():
    slots, packed = rocerx.open_recording(VERSION_1 / "slots"), rocerx.open_recording(VERSION_1 / "packed")
    assert slots.array.shape == (2, 4, 8)
    assert slots.array[1, 2].tobytes().hex() == "cd1ee319353d109e"
    assert [buffer.missing for buffer in slots] == [[], [rocerx.Hole(1, 1, "never_arrived")]]
    assert (slots[1].info.sequence, slots[1].info.first_psn, slots[1].info.aligned) == (1, 4, True)
    assert packed[0].messages[1] == (3, 5, 1, ("192.0.2.1", 0, 17))


def test_only_what_the_index_lists_in_full_is_shown(tmp_path):
    index, data = (tmp_path / f"slots.{suffix}" for suffix in ("jsonl", "bin"))
    shutil.copy(VERSION_1 / data.name, data)
    text = (VERSION_1 / index.name).read_text()
    index.write_text(text[:-10])
    assert rocerx.open_recording(tmp_path).array.shape == (1, 4, 8)
    index.write_text("")
    assert list(rocerx.open_recording(tmp_path)) == []
    index.write_text(text.replace('"version":1', '"version":2'))
    with pytest.raises(rocerx.Error, match="format version 2"):
        rocerx.open_recording(tmp_path)
    index.write_text(text)
    os.truncate(data, 63)
    with pytest.raises(rocerx.Error, match="has 63 bytes, but its index lists 64"):
        rocerx.open_recording(tmp_path)


WAITER = """
import rocerx, signal, sys, threading
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
config = rocerx.parse_config(sys.argv[1])
rocerx.Receiver(config, eal=sys.argv[2:]).close()
with rocerx.Receiver(config) as receiver:
    try:
        receiver.stream("s").next(0.01)
    except TimeoutError:
        print("timed out")
    threading.Thread(target=receiver.next, daemon=True).start()
    try:
        threading.Timer(0.2, print, ["another thread ran"], {"flush": True}).start()
        for buffer in receiver.stream("s"):
            pass
    except KeyboardInterrupt:
        print("interrupted")
"""


def test_a_live_wait_times_out_lets_threads_run_and_ends_on_ctrl_c():
    arguments = [json.dumps({"streams": [SLOTS]}), *EAL, "--vdev=net_null0,no-rx=1"]
    with subprocess.Popen([sys.executable, "-c", WAITER, *arguments], env=ENVIRONMENT, stdout=subprocess.PIPE,
                          text=True) as process:
        assert [process.stdout.readline() for _ in range(2)] == ["timed out\n", "another thread ran\n"]
        process.send_signal(signal.SIGINT)
        assert process.stdout.read() == "interrupted\n"
    assert process.returncode == 0


def test_the_drain_example_takes_a_live_stream(tmp_path):
    pipeline, capture = send(tmp_path, [SLOTS], "--acquisitions", 3)
    output = python(EXAMPLES / "drain.py", *EAL, f"--vdev=net_pcap0,rx_pcap={capture}", "--", "--config", pipeline,
                    "--duration", "1", "--report", tmp_path / "report.json")
    assert "3 buffers of 60000 bytes in all, with 0 holes" in output
    assert json.loads((tmp_path / "report.json").read_text())["accepted"] == 600


def test_the_plot_example_draws_the_losses(tmp_path):
    pipeline, capture = send(tmp_path, [SLOTS], "--fault", "loss@7,loss@100")
    output = python(EXAMPLES / "plot_acquisition.py", pipeline, tmp_path / "plot.png", "--pcap", capture)
    assert output == "s, buffer 0: 2 of 200 messages lost\n"
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_stubs_match_the_extension():
    def public(thing):
        return {name for name in vars(thing) if not name.startswith("_")}

    stubs = {}
    exec("from __future__ import annotations\n" + (MODULE / "rocerx" / "_native.pyi").read_text(), stubs)
    for name in public(rocerx._native) - {"version"}:
        if isinstance(stubs[name], type):
            assert public(stubs[name]) == public(getattr(rocerx._native, name)), name


def test_the_package_is_installed_where_python_looks():
    installed = json.loads((BUILD / "meson-info" / "intro-installed.json").read_text())
    options = json.loads((BUILD / "meson-info" / "intro-buildoptions.json").read_text())
    if next(option["value"] for option in options if option["name"] == "prefix") not in ("/usr", "/usr/local"):
        pytest.skip("Python does not search this build's prefix")
    files = [Path(target) for source, target in installed.items() if "/src/python/rocerx/" in source]
    package, = {file.parent for file in files}
    assert package.name == "rocerx" and str(package.parent) in site.getsitepackages()
    assert {file.name for file in files} >= {file.name for file in (ROOT / "src/python/rocerx").glob("*.py*")}
