"""doctor, against made-up /proc and /sys trees."""
import re

import pytest
from conftest import rocerx
from handmade import pipeline, save

ADDRESS = "0000:3b:00.0"
CARD = f"sys/bus/pci/devices/{ADDRESS}/"
PORT = CARD + "infiniband/mlx5_0/ports/1/"
POOL = "sys/devices/system/node/node1/hugepages/hugepages-2048kB/"
THP = "sys/kernel/mm/transparent_hugepage/enabled"
HEALTHY = {
    "proc/mounts": "hugetlbfs /dev/hugepages hugetlbfs rw 0 0",
    "proc/self/status": "Name:\trocerx\nCapEff:\t0000000000003000",
    "proc/self/limits": "Max locked memory         unlimited            unlimited            bytes",
    THP: "always [madvise] never",
    "sys/kernel/mm/hugepages/hugepages-1048576kB/free_hugepages": 2,
    POOL + "free_hugepages": 1024, POOL + "nr_hugepages": 1024,
    CARD + "vendor": "0x15b3", CARD + "class": "0x020000", CARD + "driver": "mlx5_core",
    CARD + "numa_node": 1, CARD + "local_cpulist": "16-31",
    CARD + "current_link_width": 16, CARD + "current_link_speed": "8.0 GT/s PCIe",
    CARD + "max_link_width": 16, CARD + "max_link_speed": "8.0 GT/s PCIe",
    CARD + "net/ens1/mtu": 1500, CARD + "net/ens1/operstate": "up", CARD + "net/ens1/speed": 100000,
    CARD + "infiniband_verbs/uverbs0/ibdev": "mlx5_0", PORT + "link_layer": "Ethernet",
}
ROCE_ON = {PORT + "gids/0": "fe80:0000:0000:0000:0000:00ff:fe00:0002"}
NO_PAGES = {POOL + "free_hugepages": 0, POOL + "nr_hugepages": 0}
FEW_PAGES = {POOL + "free_hugepages": 200}


def host(folder, changes):
    for name, content in (HEALTHY | changes).items():
        path = folder / "root" / name
        if content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to("../drivers/" + content) if path.name == "driver" else path.write_text(f"{content}\n")
    return folder / "root"


def config(folder, eal=(), **keys):
    usual = {"port": {"device": "3B:00.0"}, "message_size": 920, "messages_per_buffer": 100000}
    path = pipeline(folder, **usual | keys)
    return save(folder, f'{{"eal": {list(eal)}, ' + path.read_text()[1:], path.name)


def problems(*options):
    """By check: the severity, the text and the fix. The kernel's rate depends on the load, so it is left out."""
    found = re.findall(r"^(warning|error) +(\w+) +(.*)(?:\n +\$ (.*))?", rocerx("doctor", *options).stdout, re.M)
    return {check: (severity, text, fix) for severity, check, text, fix in found if check != "kernel"}


@pytest.mark.parametrize("changes, keys", [
    ({}, {"eal": ["-l", "0,16-17"]}),
    (FEW_PAGES, {}),
    (NO_PAGES | {"proc/mounts": ""}, {"eal": ["--no-huge"]}),
    (ROCE_ON, {"port": {"device": ADDRESS, "udp_port": 4784}}),
    (ROCE_ON | {CARD + "roce_enable": 0}, {}),
    ({CARD + "current_link_width": 8, CARD + "net/ens1/speed": 25000}, {}),
    ({CARD + "vendor": "0x8086", CARD + "driver": "vfio-pci", "proc/self/status": "CapEff:\t0"}, {}),
    (ROCE_ON, {"port": {"device": "net_af_packet0"}}),
], ids=["healthy", "transparent pages", "no-huge", "other port", "RoCE off", "slow link", "vfio", "virtual"])
def test_nothing_to_mend(tmp_path, changes, keys):
    assert problems("--root", host(tmp_path, changes), "--config", config(tmp_path, **keys)) == {}


CASES = [
    (NO_PAGES, {}, "hugepages", "error", rf"echo [23]\d\d \| sudo tee /{POOL}nr_hugepages"),
    (FEW_PAGES | {THP: "always madvise [never]"}, {}, "hugepages", "warning", r"echo 11\d\d \| sudo tee .*"),
    ({"proc/mounts": ""}, {}, "hugetlbfs", "error", ".* mount -t hugetlbfs .*"),
    ({"proc/self/limits": "Max locked memory   65536   65536   bytes"}, {}, "memlock", "warning",
     ".*memlock=unlimited.*"),
    ({"proc/self/status": "CapEff:\t0000000000000000"}, {}, "capabilities", "error", "sudo setcap cap_net_raw.*"),
    ({}, {"port": {"device": "0000:5e:00.1"}}, "device", "error", "lspci .*"),
    ({CARD + "driver": "vfio-pci"}, {}, "driver", "error", f".*--bind=mlx5_core {ADDRESS}"),
    ({CARD + "infiniband_verbs/uverbs0/ibdev": None}, {}, "driver", "error", "sudo modprobe -a ib_uverbs mlx5_ib"),
    ({CARD + "vendor": "0x8086", CARD + "driver": "ice"}, {}, "driver", "error", f".*--bind=vfio-pci {ADDRESS}"),
    ({CARD + "net/ens1/operstate": "down", CARD + "net/ens1/speed": -1}, {}, "link", "warning", ".* dev ens1 up"),
    ({PORT + "link_layer": "InfiniBand"}, {}, "link", "error", ".* set LINK_TYPE_P1=2"),
    ({}, {"message_size": 4096, "messages_per_buffer": 8}, "mtu", "warning", r"sudo ip link set dev ens1 mtu 41\d\d"),
    ({CARD + "current_link_width": 8}, {}, "pcie", "warning", ".*slot"),
    ({}, {"eal": ["-l", "0-1"]}, "numa", "warning", "rocerx recv -l 16,17 .*"),
    ({}, {"lcores": [3]}, "numa", "warning", "rocerx recv -l 16,17 .*"),
    (ROCE_ON, {}, "roce", "warning",
     f"sudo devlink dev param set pci/{ADDRESS} name enable_roce value false .* reload .*"),
    ({CARD + "roce_enable": 1}, {"port": None, "eal": ["-a", ADDRESS + ",mprq_en=1"]}, "roce", "warning",
     rf"echo 0 \| sudo tee /{CARD}roce_enable"),
]


@pytest.mark.parametrize("changes, keys, check, severity, fix", CASES, ids=[case[2] for case in CASES])
def test_a_finding_comes_with_its_command(tmp_path, changes, keys, check, severity, fix):
    found = problems("--root", host(tmp_path, changes), "--config", config(tmp_path, **keys))
    assert list(found) == [check] and found[check][0] == severity and re.fullmatch(fix, found[check][2])


def test_cards_are_found_without_a_pipeline_and_nothing_changes(tmp_path):
    counters = {PORT + "hw_counters/np_cnp_sent": 17, PORT + "hw_counters/rx_icrc_encapsulated": 3}
    root = host(tmp_path, ROCE_ON | counters)

    def contents():
        return {path: path.is_file() and path.read_text() for path in root.rglob("*")}

    before = contents()
    text = rocerx("doctor", "--root", root, "--strict", status=1).stdout
    assert f"{ADDRESS}: RoCE is on" in text and contents() == before
    own = text[text.index("own RDMA engine, not of rocerx"):]
    assert re.search(r"np_cnp_sent +17 ", own) and re.search(r"rx_icrc_encapsulated +3 ", own)


def test_an_interface_name_stays_one_word_in_a_command(tmp_path):
    root = host(tmp_path, {CARD + "net/a;b$c/operstate": "down"})
    assert problems("--root", root)["link"][2] == r"sudo ip link set dev a\;b\$c up"


def test_this_host_and_a_forced_kernel(tmp_path):
    forced = save(tmp_path, '{"kernel": "portable", ' + pipeline(tmp_path).read_text()[1:])
    text = rocerx("doctor", "--config", forced).stdout
    assert "hugepages" in text and re.search(r"portable checks and copies 64-byte payloads at [\d.]+ Mpps", text)
