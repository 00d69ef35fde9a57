// Pipelines that must be read, and what they must mean.
#include <gtest/gtest.h>

#include <fstream>
#include <rocerx/error.hpp>

#include "config/emit.hpp"
#include "config/memory_limit.hpp"
#include "export/scratch_folder.hpp"

namespace rocerx {
namespace {

using namespace std::chrono_literals;

const std::string plain =
    "streams:\n  - name: a\n    qpn: 17\n    qkey: 286331153\n    message_size: 1024\n    messages_per_buffer: 1000\n";

constexpr std::string_view every_key = R"(
eal: [-l, "0,2", --no-huge]
kernel: portable
idle_sleep_us: 2.5
ports:
  - {name: one, device: 0000:3b:00.0, ip: 192.0.2.2}
  - {name: two, device: net_null0, ip: [192.0.2.3, "2001:db8::1"], udp_port: any, rx_descriptors: 8192, mtu: 9000,
     hardware_timestamps: yes, announce_interval_s: 0}
streams:
  - name: 'µ "x" \ #1: null'
    port: two
    transport: ud
    qpn: 2
    qkey: 0
    message_size: 100
    messages_per_buffer: 10
    placement: counter
    counter: {offset: 2, width: 6, byte_order: little, shift: 4, bits: 40, first: 7, strip: 8}
    first_psn: 0
    timeout_ms: 0.25
    reorder_window: 0
    acquisition_gap_ms: 1e-2
    pkey: 0x8001
    vlan: 100
    source_ip: 192.0.2.1
    source_qpn: 0
    source_udp_port: 49152
    multicast_group: 239.1.1.1
    cnp: true
    icrc: off
    lcores: [2, 3]
  - {name: "null", transport: rc, qpn: 2, peer_qpn: 9, path_mtu: 1024, rkey: 0, address: 0xfffffffffff00000,
     buffer_size: 4 KiB, buffers: 1, close_on_immediate: true, rnr_timer: 0, vlan: untagged, icrc: flag, lcores: 2,
     cnp: {min_interval_us: 50, dscp: 26, vlan_priority: 3}}
  - {name: c, transport: uc, qpn: 3, buffer_size: 100, placement: arrival, vlan: any, cnp: false}
)";

void expect_ports(const Config& config) {
    EXPECT_EQ(config.eal, (std::vector<std::string>{"-l", "0,2", "--no-huge"}));
    EXPECT_EQ(std::tie(config.kernel, config.idle_sleep), std::tuple("portable", 2500ns));
    const PortConfig &one = config.ports.at(0), &two = config.ports.at(1);
    EXPECT_EQ(std::tie(one.name, one.device, one.udp_port), std::tuple("one", "0000:3b:00.0", 4791));
    EXPECT_EQ(one.ip.at(0).to_string(), "192.0.2.2");
    EXPECT_EQ(two.ip.at(1).to_string(), "2001:db8::1");
    EXPECT_EQ(std::tie(two.udp_port, two.rx_descriptors, two.mtu, two.hardware_timestamps, two.announce_interval),
              std::tuple(0, 8192U, 9000U, true, 0s));
}

void expect_streams(const Config& config) {
    const StreamConfig &a = config.streams.at(0), &b = config.streams.at(1), &c = config.streams.at(2);
    EXPECT_EQ(std::tie(a.name, a.port, a.placement), std::tuple(R"(µ "x" \ #1: null)", "two", Placement::counter));
    const CounterField& n = a.counter;
    EXPECT_EQ(std::tie(n.offset, n.width, n.big_endian, n.shift, n.bits, n.first, n.strip),
              std::tuple(2U, 6U, false, 4U, 40U, 7U, 8U));
    EXPECT_EQ(std::tie(a.first_psn, a.timeout, a.reorder_window, a.acquisition_gap), std::tuple(0U, 250us, 0U, 10us));
    EXPECT_EQ(std::tie(a.pkey, a.vlan, a.source_qpn, a.source_udp_port, a.icrc),
              std::tuple(0x8001, 100, 0U, 49152, IcrcPolicy::off));
    EXPECT_EQ(std::tie(a.source_ip, a.multicast_group),
              std::tuple(IpAddress::parse("192.0.2.1"), IpAddress::parse("239.1.1.1")));
    EXPECT_EQ(a.lcores, (std::vector{2U, 3U}));
    EXPECT_TRUE(a.cnp);
    EXPECT_EQ(std::tie(b.name, b.transport, b.peer_qpn, b.path_mtu, b.rkey, b.address),
              std::tuple("null", Transport::rc, 9U, 1024U, 0U, 0xfffffffffff00000));
    EXPECT_EQ(std::tie(b.buffer_size, b.buffers, b.close_on_immediate, b.rnr_timer, b.vlan, b.icrc),
              std::tuple(4096U, 1U, true, 0, untagged, IcrcPolicy::flag));
    const auto cnp = b.cnp.value_or(CnpConfig{});
    EXPECT_EQ(std::tie(cnp.min_interval, cnp.dscp, cnp.vlan_priority), std::tuple(50us, 26, 3));
    EXPECT_TRUE(c.any_vlan && !c.vlan && !c.cnp && c.layout() == Layout::packed);
}

TEST(Config, ReadsEveryKeyAndWritesItBack) {
    const Config first = parse_config(every_key);
    for (const Config& config : {first, parse_config(to_yaml(first))}) {
        expect_ports(config);
        expect_streams(config);
        validate(config);
    }
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
    for (auto at = text.find(from); at != text.npos; at = text.find(from, at + to.size()))
        text.replace(at, from.size(), to);
    return text;
}

std::string utf16(std::string_view ascii, bool big_endian) {
    std::string wide = big_endian ? "\xfe\xff" : "\xff\xfe";
    for (const char letter : ascii) wide += big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
    return wide;
}

TEST(Config, MeansTheSameHoweverItIsSavedOrTyped) {
    const std::string rest = "qpn: 17, qkey: 286331153, message_size: 1024, messages_per_buffer: 1000";
    const std::string variants[] = {
        replaced(plain, "\n", "\r\n"),
        replaced("# comment\n" + plain, "\n", "\r"),
        "\xef\xbb\xbf" + plain,
        utf16(replaced(plain, "\n", "\r\n"), false),
        utf16(plain, true),
        "# 5 \xb5s in Latin-1\n%YAML 1.2\n---\n" + plain + "...\n---\n",
        plain.substr(0, plain.size() - 1),
        replaced(plain, "286331153", "0x1111_1111"),
        replaced(plain, "17", "0X11"),
        replaced(plain, "17", "0o21"),
        replaced(plain, "17", "'0x000011'"),
        replaced(plain, "17", "\"17\""),
        replaced(plain, "17", "!!int +17.0"),
        replaced(plain, "1000", "1e3"),
        replaced(plain, "1024", "1KiB"),
        plain + "    transport: UD\n    buffers: 04\nports:\n",
        "defaults: &d {name: b, " + rest + "}\nstreams: [{name: a, <<: *d}]",
        "x-all: [&one {name: a}, &two {name: b, " + rest + "}]\nstreams:\n- <<: [*one, *two]",
        R"({"streams": [{"name": "a", )" + rest + "}]}",
        "streams: {name: a, " + rest + "}",
    };
    for (const auto& text : variants) EXPECT_EQ(to_yaml(parse_config(text)), to_yaml(parse_config(plain))) << text;
}

TEST(Config, SplitsEalOptionsGivenAsOneString) {
    EXPECT_EQ(parse_config(plain + "eal: >\n  -l 0,2\n  --no-huge\n").eal,
              (std::vector<std::string>{"-l", "0,2", "--no-huge"}));
}

TEST(Config, TakesAsManyStreamsAsItsLimit) {
    std::string text = "x-s: &s {qkey: 1, message_size: 8, messages_per_buffer: 8}\nstreams:\n";
    for (int qpn = 2; qpn < 2 + 1024; ++qpn)
        text += replaced("- {<<: *s, name: sN, qpn: N}\n", "N", std::to_string(qpn));
    EXPECT_EQ(parse_config(text).streams.size(), 1024U);
    EXPECT_THROW(parse_config(text + "- {<<: *s, name: last, qpn: 5000}"), ConfigError);
}

TEST(Config, FindsTheTightestMemoryLimit) {
    const ScratchFolder root;
    const auto write = [&](const std::filesystem::path& file, std::string_view text) {
        create_directories((root.path / file).parent_path());
        std::ofstream{root.path / file} << text;
    };
    write("proc/meminfo", "MemTotal:   1000 kB\nHugetlb:   1 kB\n");
    write("proc/self/cgroup", "4:memory:/old\n0::/slice/unit\n");
    write("sys/fs/cgroup/slice/unit/memory.max", "max\n");
    write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "9223372036854771712\n");
    EXPECT_EQ(config::memory_limit(root.path).bytes, 1000U * 1024);
    write("sys/fs/cgroup/slice/memory.max", "5000\n");
    EXPECT_EQ(config::memory_limit(root.path).bytes, 5000U + 1024);
    write("sys/fs/cgroup/memory/memory.limit_in_bytes", "4000\n");
    EXPECT_EQ(config::memory_limit(root.path).bytes, 4000U + 1024);
}

}  // namespace
}  // namespace rocerx
