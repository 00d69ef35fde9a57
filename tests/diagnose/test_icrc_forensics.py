"""Every ICRC mistake, alone and in pairs, gets its name; corruption gets none."""
import itertools
import random
import re

import pytest
from conftest import PUBLIC_CAPTURES, ROOT, rocerx
from handmade import flip, payload, pipeline, replay, roce, save, verdicts

COMMON = ["no_leading_ones", "leading_zeros", "start_value", "tos_unmasked", "ttl_unmasked", "udp_checksum_unmasked",
          "bth_unmasked", "ip_unmasked", "nothing_masked", "masked_with_zeros", "ethernet_included", "pad_left_out",
          "crc32c", "input_bit_order", "no_final_inversion", "bit_order", "byte_order"]
FAMILIES = {"ipv4": ({"vlan": 7}, COMMON + ["ip_checksum_unmasked", "ip_id_masked"]),
            "ipv6": ({"source": "2001:db8::1", "destination": "2001:db8::2"}, COMMON + ["flow_label_unmasked"])}


def mistaken(route, mistakes, psn=9):
    return roce(psn, payload(9, 61), mistakes=mistakes, **route)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_mistake_is_named_with_the_right_bytes(tmp_path, family):
    route, mistakes = FAMILIES[family]
    frames = [mistaken(route, [mistake]) for mistake in mistakes]
    lines = verdicts(save(tmp_path, frames))
    assert [line["diagnosis"] for line in lines] == mistakes
    assert [line["seen"] for line in lines] == [frame[-4:].hex(" ") for frame in frames]
    assert {(line["verdict"], line["expected"]) for line in lines} == {("bad_icrc", mistaken(route, [])[-4:].hex(" "))}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_pair_is_named(tmp_path, family):
    route, mistakes = FAMILIES[family]
    pairs = [pair for pair in itertools.combinations(mistakes, 2) if pair != ("crc32c", "input_bit_order")]
    frames = [mistaken(route, pair) for pair in pairs]
    for pair, frame, line in zip(pairs, frames, verdicts(save(tmp_path, frames)), strict=True):
        named = line["diagnosis"].split("+")
        # Some pairs are the same as another, or as one of their halves.
        assert len(named) <= 2 and mistaken(route, named) == frame, pair


def test_a_value_that_two_mistakes_give_goes_to_the_senders_own(tmp_path):
    frames = [roce(psn, bytes(920), flags=0, mistakes=["ttl_unmasked", "byte_order"]) for psn in (422, 423)]
    assert frames[1] == roce(423, bytes(920), flags=0, mistakes=["ttl_unmasked", "no_final_inversion"])
    assert {line["diagnosis"] for line in verdicts(save(tmp_path, frames))} == {"ttl_unmasked+byte_order"}


def test_a_mistake_without_effect_is_not_named(tmp_path):
    frames = [roce(0, payload(0, size), mistakes=["pad_left_out", "crc32c"]) for size in (61, 64)]
    assert [line["diagnosis"] for line in verdicts(save(tmp_path, frames))] == ["pad_left_out+crc32c", "crc32c"]


@pytest.mark.parametrize("constant, count", [("00000000", 1), ("ffffffff", 1), ("5ca1ab1e", 3), ("5ca1ab1e", 600)])
def test_a_constant_is_named_from_its_first_frame(tmp_path, constant, count):
    frames = [roce(psn)[:-4] + bytes.fromhex(constant) for psn in range(count)]
    assert [line["diagnosis"] for line in verdicts(save(tmp_path, frames))] == ["constant"] * count


@pytest.mark.parametrize("one_frame", [True, False])
def test_random_corruption_gets_no_diagnosis(tmp_path, one_frame):
    chance = random.Random(4)
    frames = [roce(0 if one_frame else psn) for psn in range(3000)]
    frames = [flip(frame, chance.randrange(47 * 8, len(frame) * 8)) for frame in frames]
    lines = verdicts(save(tmp_path, frames))
    assert [(line["verdict"], line.get("diagnosis")) for line in lines] == [("bad_icrc", None)] * len(frames)


def test_a_mistake_is_still_found_after_much_corruption(tmp_path):
    frames = [flip(roce(), 600)] * 9000 + [roce(psn, mistakes=["ttl_unmasked"]) for psn in range(256)]
    assert verdicts(save(tmp_path, frames))[-1]["diagnosis"] == "ttl_unmasked"


@pytest.mark.parametrize("policy, accepted, flagged", [("drop", 0, 0), ("flag", 16, 16), ("off", 16, 0)])
def test_a_sender_with_a_wrong_icrc_can_be_received_meanwhile(tmp_path, policy, accepted, flagged):
    capture = save(tmp_path, [roce(psn, mistakes=["byte_order"]) for psn in range(16)])
    config = pipeline(tmp_path, icrc=policy)
    report, said = replay(tmp_path, capture, "--config", config)
    assert (report["accepted"], report["streams"]["radar"]["flagged"]) == (accepted, flagged)
    assert ("[byte_order]" in said) == (policy == "drop")
    assert sum(line["verdict"] == "ok" for line in verdicts(capture, "--config", config)) == accepted


@pytest.mark.skipif(not PUBLIC_CAPTURES.is_dir(), reason="the captures of hardware NICs are not beside the checkout")
def test_hardware_frames_pass():
    lines = [line for capture in PUBLIC_CAPTURES.glob("*.pcap") for line in verdicts(capture)]
    assert lines and {(line["verdict"], "notes" in line) for line in lines} == {("ok", False)}


def test_the_worked_frame_of_the_docs(tmp_path):
    page = (ROOT / "docs" / "icrc.md").read_text()
    dump = "\n".join(re.findall(r"^00[0-9a-f]0  .*", page, re.M))
    assert "Frame 1: ok" in rocerx("inspect", save(tmp_path, dump), "--frame", 1).stdout
    scope = {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], scope)
    frame = bytes.fromhex("".join(line[6:] for line in dump.splitlines()))
    assert scope["icrc"](frame[14:-4]) == frame[-4:]
    frame = roce(**FAMILIES["ipv6"][0])
    assert scope["icrc"](frame[14:-4]) == frame[-4:]
    assert [name for _, names in FAMILIES.values() for name in names if f"`{name}`" not in page] == []
