"""A capture gives the same verdicts however it was saved, and a damaged one a clear error."""
import gzip
import random
import struct
import subprocess
import textwrap
import zlib

import pytest
from conftest import ROCERX, rocerx
from handmade import flip, payload, pcap, pipeline, replay, roce, save, verdicts

FRAMES = [roce(psn) for psn in range(300)]
FRAMES[7] = flip(FRAMES[7], 700)
FRAME = roce(3, payload(3, 41) + bytes(64) + b"cafe babe 0123 4567", mistakes=["byte_order"])


def cooked(frame):
    return struct.pack(">HHH8s", 0, 1, 6, frame[6:12]) + frame[12:]


def cooked_v2(frame):
    return frame[12:14] + struct.pack(">HIHBB8s", 0, 3, 1, 0, 6, frame[6:12]) + frame[14:]


def pcapng(frames, order="<"):
    """Frames alternate between an Ethernet interface in microseconds and a cooked one in nanoseconds."""
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack(order + "II", kind, len(body) + 12) + body + struct.pack(order + "I", len(body) + 12)

    parts = [block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1)),
             block(1, struct.pack(order + "HHI", 1, 0, 65535)), block(4, bytes(4)),
             block(1, struct.pack(order + "HHIHHB3xI", 113, 0, 262144, 9, 1, 9, 0))]
    for i, frame in enumerate(frames):
        frame, ticks = (cooked(frame), 1000) if i % 2 else (frame, 1)
        stamp = divmod((1700000000 * 10**6 + i) * ticks, 1 << 32)
        parts.append(block(6, struct.pack(order + "5I", i % 2, *stamp, len(frame), len(frame)) + frame))
    return b"".join(parts)


FILES = {
    "big-endian": pcap(FRAMES, order=">"),
    "nanoseconds": pcap(FRAMES, nano=True),
    "fcs": pcap([frame + struct.pack("<I", zlib.crc32(frame)) for frame in FRAMES]),
    "fcs declared": pcap([frame + struct.pack("<I", zlib.crc32(frame)) for frame in FRAMES], link=0x24000001),
    "cooked": pcap(map(cooked, FRAMES), link=113),
    "cooked v2": pcap(map(cooked_v2, FRAMES), link=276),
    "raw IP": pcap([frame[14:] for frame in FRAMES], link=101),
    "pcapng": pcapng(FRAMES),
    "pcapng big-endian": pcapng(FRAMES, ">"),
    "gzip": gzip.compress(pcapng(FRAMES)),
}


def rows(template, group=1, frame=FRAME):
    def row(at):
        part = frame[at:at + 16]
        text = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in part)
        return template.format(at=at, hex=part.hex(" ", -group), left=part[:8].hex(" "), right=part[8:].hex(" "),
                               text=text)
    return [row(at) for at in range(0, len(frame), 16)]


def hexdump():
    lines = rows("{at:08x}  {left:<23}  {right:<23}  |{text}|")
    repeated = [i for i in range(1, len(lines)) if lines[i][8:] == lines[i - 1][8:]]
    return lines[:repeated[0]] + ["*"] + lines[repeated[-1] + 1:] + [f"{len(FRAME):08x}"]


TCPDUMP = ["tcpdump: verbose output suppressed", "12:00:00.000001 IP 192.0.2.1.49152 > 192.0.2.2.4791: UDP, length 148"]
DUMPS = {
    "wireshark": rows("{at:04x}   {hex:<47}   {text}"),
    "wireshark without text": rows("{at:04x}   {hex}"),
    "from a web page": [" ".join(line.split()) for line in rows("{at:04x}   {hex:<47}   {text}")],
    "tcpdump -xx": TCPDUMP + rows("\t0x{at:04x}:  {hex}", 2) + ["1 packet captured"],
    "tcpdump -XX": TCPDUMP + rows("\t0x{at:04x}:  {hex:<39}  {text}", 2),
    "tcpdump -x": TCPDUMP + rows("\t0x{at:04x}:  {hex}", 2, FRAME[14:]),
    "xxd": rows("{at:08x}: {hex:<39}  {text}", 2),
    "hexdump -C": hexdump(),
    "stream": [FRAME.hex()],
    "wrapped": textwrap.wrap(FRAME.hex().upper(), 64),
    "bytes": rows("{hex}"),
    "words": rows("{hex}", 4),
    "bus words": [FRAME[at:at + 8].ljust(8, b"\0")[::-1].hex() for at in range(0, len(FRAME), 8)],
    "readmemh": ["// one frame", "@0"] + [f"{byte:02x}" for byte in FRAME],
    "preamble": ["55 55 55 55 55 55 55 d5"] + rows("{hex}"),
    "C array": ["static const unsigned char pkt1[190] = {", ", ".join(f"{byte:#04x}" for byte in FRAME), "};"],
    "escaped": ['"' + "".join(f"\\x{byte:02x}" for byte in FRAME) + '"'],
}


@pytest.mark.parametrize("form", FILES)
def test_a_file_reads_like_the_plain_one(tmp_path, form):
    plain, other = save(tmp_path, FRAMES, "plain"), save(tmp_path, FILES[form])
    assert [line["verdict"] for line in verdicts(other)] == ["ok"] * 7 + ["bad_icrc"] + ["ok"] * 292
    assert rocerx("inspect", other).stdout == rocerx("inspect", plain).stdout


@pytest.mark.parametrize("form", DUMPS)
@pytest.mark.parametrize("newline, encoding", [("\n", "ascii"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")])
def test_a_hex_dump_reads_like_the_frame(tmp_path, form, newline, encoding):
    [line] = verdicts(save(tmp_path, newline.join(DUMPS[form]).encode(encoding)))
    assert (line["psn"], line["diagnosis"]) == (3, "byte_order")


def test_a_dump_may_hold_several_frames(tmp_path):
    capture = save(tmp_path, FRAMES[:10])
    dump = subprocess.run(["tshark", "-r", capture, "-x"], capture_output=True, check=True).stdout
    assert verdicts(save(tmp_path, dump, "dump")) == verdicts(capture)
    assert verdicts(save(tmp_path, "\n".join(frame.hex() for frame in FRAMES[:10]), "lines")) == verdicts(capture)


def test_recv_reads_the_same_files(tmp_path):
    report, _ = replay(tmp_path, save(tmp_path, FILES["gzip"]), "--config", pipeline(tmp_path))
    assert (report["accepted"], report["dropped"]["bad_icrc"]) == (299, 1)


def test_the_standard_input():
    done = subprocess.run([ROCERX, "inspect", "-"], input=FILES["pcapng"], capture_output=True, check=True)
    assert done.stdout.startswith(b"300 frames: 299 ok")


@pytest.mark.parametrize("form", ["nanoseconds", "pcapng"])
@pytest.mark.parametrize("lost", [1, 60, 135])
def test_a_file_cut_in_mid_record_is_read_up_to_there(tmp_path, form, lost):
    done = rocerx("inspect", save(tmp_path, FILES[form][:-lost]))
    assert done.stdout.startswith("299 frames") and "mid-record" in done.stderr


def test_a_snap_length_is_blamed_and_the_flow_still_shown(tmp_path):
    done = rocerx("inspect", save(tmp_path, pcap(FRAMES, snap=96)))
    assert "cut to 96 bytes by the capture's snap length" in done.stderr
    for part in "truncated: 300 frames", "frame length is 96, expected 130", "0 to 299, no gaps", "300 cut off":
        assert part in done.stdout


def test_damage_is_an_error_after_what_came_before(tmp_path):
    done = rocerx("inspect", save(tmp_path, pcap(FRAMES[:5]) + b"\xee" * 400), status=1)
    assert done.stdout.startswith("5 frames") and "cannot read frame 6 of" in done.stderr


@pytest.mark.parametrize("content, cause", [
    (b"", "empty"),
    (b"\x7fELF\x02\x01" + bytes(100), "not a pcap file"),
    ("02 00 00\n00 0g 00", "line 2 has '0g'"),
    ("\n".join(DUMPS["wireshark"][:2] + DUMPS["wireshark"][3:]), "line 3 has offset 0x30"),
    (b"00 " * (2 << 20), "at most 4 MiB"),
    (pcap(FRAMES, link=105), "802.11"),
], ids=["empty", "binary", "typo", "lost line", "huge", "wireless"])
def test_other_files_are_refused(tmp_path, content, cause):
    assert cause in rocerx("inspect", save(tmp_path, content), status=1).stderr


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    assert "No such file" in rocerx("inspect", tmp_path / "absent", status=1).stderr
    assert "Is a directory" in rocerx("inspect", tmp_path, status=1).stderr


@pytest.mark.parametrize("original", [pcap(FRAMES[:3]), pcapng(FRAMES[:3]), "\n".join(hexdump()).encode()],
                         ids=["pcap", "pcapng", "text"])
def test_corrupt_files_never_crash(tmp_path, original):
    chance = random.Random(1)
    for _ in range(40):
        content = original
        for _ in range(4):
            content = flip(content, chance.randrange(len(content) * 8))
        assert subprocess.run([ROCERX, "inspect", save(tmp_path, content)], capture_output=True).returncode in (0, 1)


def test_a_repeat_with_no_whole_line_before_it_is_refused(tmp_path):
    dump = tmp_path / "frame.txt"
    dump.write_text("0000: 01 02 03 04 05 06 07 08\n*\n0004:\n*\n0020: 01\n")
    assert "line 5 has offset 0x20" in rocerx("inspect", dump, status=1).stderr
