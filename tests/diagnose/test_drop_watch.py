"""What recv says and captures of its drops, and what it hears with no pipeline."""
import subprocess

from conftest import CAPTURES, rocerx
from handmade import ARP, flip, pcap, pipeline, replay, roce, save, verdicts

FRAMES = [roce(0), roce(1, qkey=1), ARP, flip(roce(2), 700), roce(3)]


def comments(capture):
    fields = ["-T", "fields", "-e", "frame.comment", "-e", "frame.time_epoch"]
    lines = subprocess.run(["tshark", "-r", capture, *fields], capture_output=True, text=True, check=True).stdout
    return [tuple(line.split()) for line in lines.splitlines()]


def capture_drops(folder, frames, *options):
    file = folder / "drops.pcapng"
    _, said = replay(folder, save(folder, frames), "--config", pipeline(folder), "--capture", file, *options)
    return file, said


def test_a_flood_is_explained_once_and_a_new_kind_of_fault_too(tmp_path):
    frames = [roce(psn, mistakes=["crc32c" if psn < 2000 else "byte_order"]) for psn in range(4000)]
    _, said = replay(tmp_path, save(tmp_path, pcap(frames, step_us=10000)), "--config", pipeline(tmp_path))
    assert (said.count("[crc32c]"), said.count("[byte_order]")) == (1, 1)


def test_dropped_frames_are_captured_with_their_reason(tmp_path):
    file, _ = capture_drops(tmp_path, FRAMES)
    assert comments(file) == [("wrong_qkey", "1700000000.000001000"), ("bad_icrc", "1700000000.000003000")]
    assert FRAMES[1] in file.read_bytes() and [line["psn"] for line in verdicts(file)] == [1, 2]


def test_all_frames_can_be_captured(tmp_path):
    file, _ = capture_drops(tmp_path, FRAMES, "--capture-all")
    assert [comment for comment, _ in comments(file)] == ["ok", "wrong_qkey", "control", "bad_icrc", "ok"]


def test_the_capture_keeps_to_its_limit_and_counts_the_rest(tmp_path):
    file, said = capture_drops(tmp_path, [roce(qkey=1)] * 1000, "--capture-limit", 10000)
    kept = len(verdicts(file))
    assert 9800 < file.stat().st_size <= 10000
    assert f"holds {kept} frames" in said and f"{1000 - kept} more did not fit" in said


def test_an_existing_capture_is_kept(tmp_path):
    file = save(tmp_path, "precious", "drops.pcapng")
    capture_drops(tmp_path, FRAMES)
    assert file.with_suffix(".1.pcapng").read_text() == "precious"


def test_a_full_disk_ends_only_the_capture(tmp_path):
    report, said = replay(tmp_path, save(tmp_path, FRAMES), "--config", pipeline(tmp_path), "--capture", "/dev/full")
    assert report["accepted"] == 2 and said.count("No space left") == 1


def test_listening_gives_the_summary_of_inspect(tmp_path):
    mistaken = save(tmp_path, [roce(psn, port=4784, flags=0, mistakes=["crc32c"] * (psn % 2)) for psn in range(9)])
    for capture in CAPTURES / "rc_send_loss.pcap", mistaken:
        text = rocerx("inspect", capture, "--udp-port", "any").stdout
        assert text[text.index("Flows"):] in replay(tmp_path, capture, "--udp-port", "any")[1]
