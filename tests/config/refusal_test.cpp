// Pipelines that must be refused, with the line and the cause.
#include <gtest/gtest.h>

#include <functional>
#include <rocerx/config.hpp>
#include <rocerx/error.hpp>

namespace rocerx {
namespace {

std::string refusal(const std::function<void()>& attempt) {
    try {
        attempt();
    } catch (const ConfigError& error) {
        return error.what();
    }
    return "accepted";
}

void expect_refusal(const std::string& yaml, int line, std::string_view cause) {
    const auto message = refusal([&] { parse_config(yaml, "p.yaml"); });
    const auto place = line ? "p.yaml:" + std::to_string(line) + ": " : "p.yaml: ";
    EXPECT_TRUE(message.starts_with(place) && message.find(cause) != message.npos)
        << yaml.substr(0, 300) << "\ngave: " << message << "\nexpected: " << place << cause;
}

/// A stream on line 2 with the keys of `base`, and `extra` on line 3, which overrides them.
std::string stream(const std::string& base, const std::string& extra) {
    return "streams:\n- <<: {name: a, qpn: 2, " + base + "}\n  " + extra + "\n";
}

const std::string ud = "qkey: 1, message_size: 920, messages_per_buffer: 8";
const std::string uc = "transport: uc, path_mtu: 256, message_size: 920, messages_per_buffer: 8";
const std::string packed = "transport: uc, buffer_size: 4096";

TEST(ConfigRefusal, NamesAWrongKeyOrValue) {
    const std::pair<std::string, std::string> cases[] = {
        {"mesage_size: 1", "stream 'a': unknown key 'mesage_size'; did you mean 'message_size'?"},
        {"timeout: 1", "did you mean 'timeout_ms'?"},
        {"Q_Key: 1", "did you mean 'qkey'?"},
        {"colour: 1", "use name, port, transport"},
        {"\xc2\xa0qpn: 3", "'\\xc2\\xa0qpn'"},
        {"qpn: 010", "ambiguous"},
        {"qpn: '010'", "ambiguous"},
        {"timeout_ms: 010", "ambiguous"},
        {"qpn: 1", "out of range; use a number from 2 to 16777214"},
        {"qpn: 0xffffff", "out of range"},
        {"qkey: 0x100000000", "out of range"},
        {"qkey: 99999999999999999999", "not a whole number"},
        {"qkey: deadbeef", "after 0x"},
        {"buffers: -1", "not a whole number"},
        {"buffers: 0", "out of range"},
        {"messages_per_buffer: 304,128", "not a whole number"},
        {"messages_per_buffer: 304.128", "not a whole number"},
        {"messages_per_buffer: 1.000", "not a whole number"},
        {"message_size: 1 kB", "KiB"},
        {"message_size: 0x400000000000001 KiB", "out of range"},
        {"reorder_window: 4097", "out of range"},
        {"timeout_ms: 5ms", "without a unit"},
        {"timeout_ms: nan", "not a number"},
        {"acquisition_gap_ms: 0", "from 0.001"},
        {"first_psn:", "no value"},
        {"first_psn: [1]", "single value"},
        {"transport: udp", "did you mean 'ud'?"},
        {"vlan: 4095", "out of range"},
        {"vlan: none", "use untagged or any"},
        {"cnp: maybe", "true or false"},
        {"pkey: 0x8000", "partition 0"},
        {"source_ip: 192.0.2.1/24", "not an IP address"},
        {"multicast_group: 192.0.2.1", "not a multicast address"},
        {"lcores: [1, 1]", "repeated"},
        {"port: nic", "no port is named 'nic'"},
        {"name: ../a", "cannot name a file"},
        {"name: ''", "cannot name a file"},
        {"name: " + std::string(201, 'n'), "cannot name a file"},
        {"name: \"a\\0b\"", "control character"},
        {"name: \xb5", "not UTF-8"},
        {"name: !ENV NAME", "'!ENV' is not supported"},
    };
    for (const auto& [extra, cause] : cases) expect_refusal(stream(ud, extra), 3, cause);
}

TEST(ConfigRefusal, NamesKeysThatDoNotGoTogether) {
    const std::tuple<std::string, std::string, std::string> cases[] = {
        {ud, "path_mtu: 4096", "applies only to UC and RC"},
        {ud, "message_size: 4097", "one packet"},
        {ud, "counter: {width: 2}", "applies only to streams with 'placement: counter'"},
        {ud + ", placement: counter, counter: {strip: 8}", "message_size: 4089", "not 4097"},
        {ud + ", placement: counter", "counter: {offset: 917}", "first packet"},
        {ud + ", placement: counter", "counter: {width: 1, shift: 1}", "no room"},
        {ud + ", placement: counter", "counter: {width: 2, bits: 17}", "no room"},
        {ud + ", placement: counter", "counter: {width: 1, first: 256}", "does not fit"},
        {ud + ", placement: immediate", "counter: {strip: 4}", "only to 'placement: counter'"},
        {uc + ", placement: counter", "counter: {strip: 257}", "first packet"},
        {uc, "placement: immediate", "must fit the path_mtu"},
        {uc, "qkey: 1", "applies only to UD"},
        {uc, "rnr_timer: 1", "applies only to RC"},
        {uc, "path_mtu: 1500", "use 256, 512"},
        {uc, "rkey: 1", "with 'buffer_size'"},
        {uc, "messages_per_buffer: 2147483648", "limit of 1 TiB"},
        {packed, "message_size: 8", "without 'buffer_size'"},
        {packed, "placement: psn", "without 'buffer_size'"},
        {packed, "address: 0", "'rkey'"},
        {packed, "buffers: 1", "2 or more"},
        {packed + ", rkey: 1", "address: 0xffffffffffffc000", "64 bits"},
        {"transport: uc, buffer_size: 1000 GiB", "buffers: 60000", "memory"},
    };
    for (const auto& [base, extra, cause] : cases) expect_refusal(stream(base, extra), 3, cause);
}

TEST(ConfigRefusal, NamesWhatIsMissing) {
    expect_refusal(stream("buffer_size: 8", ""), 2, "'qkey' is missing");
    expect_refusal(stream("qkey: 1, message_size: 8", ""), 2, "'messages_per_buffer' is missing");
    expect_refusal(stream(packed, "transport: rc"), 2, "peer_qpn: missing");
    expect_refusal(stream(packed, "cnp: true"), 2, "peer_qpn: missing");
    expect_refusal("# nothing\n", 0, "no streams");
    expect_refusal("streams: []", 1, "no streams");
}

TEST(ConfigRefusal, NamesClashesBetweenStreamsAndPorts) {
    const auto two = [](const std::string& first, const std::string& second) {
        return stream(ud, first) + "- {" + ud + ", " + second + "}\n";
    };
    expect_refusal(two("", "name: a, qpn: 3"), 4, "duplicate name");
    expect_refusal(two("", "name: b, qpn: 0x2, port: p") + "ports: [{name: p}]", 4, "duplicate QPN: stream 'a'");
    expect_refusal(two("lcores: [1, 2]", "name: b, qpn: 3, lcores: [1, 3]"), 4, "already shares");
    expect_refusal(two("multicast_group: ff0e::1", "name: b, qpn: 3, multicast_group: ff0e::1"), 4, "same group");
    expect_refusal(stream(ud, "") + "ports:\n- name: p\n- name: p", 6, "same name");
    expect_refusal(stream(ud, "") + "ports:\n- {name: p, device: d}\n- {name: q, device: d}", 6, "same device");
}

TEST(ConfigRefusal, NamesFaultsOfTheYaml) {
    const auto good = stream(ud, "buffers: 2");
    expect_refusal(good + "  buffers: 3", 4, "'buffers' is repeated (first on line 3)");
    expect_refusal(good + "streams: []", 4, "'streams' is repeated");
    expect_refusal(good + "---\n" + good, 5, "second YAML document");
    expect_refusal(good + "defaults: &unused {qkey: 2}", 4, "unknown key 'defaults'");
    expect_refusal(good + "eal: [-l, 0,2]", 4, "commas in quotes");
    expect_refusal(good + "eal: *nowhere", 4, "anchor is not defined");
    expect_refusal(good + "eal: &loop [*loop]", 4, "inside its own anchor");
    expect_refusal(good + "<<: 3", 4, "merges maps");
    expect_refusal(good + "kernel: 'open\nports: []\n", 4, "quote");
    expect_refusal("streams:\n\t- name: a\n", 2, "tabs");
    expect_refusal("streams:\n- name:a\n", 2, "space after the colon");
    expect_refusal("streams:\n- name: a\n  qpn:\u00a02\n  qkey: 1\n", 4, "no-break spaces");
    expect_refusal(",", 1, "stray ','");
}

TEST(ConfigRefusal, StopsAtItsLimits) {
    std::string laughs = "[&a0 x";
    for (int level = 1; level < 60; ++level)
        laughs += ", &a" + std::to_string(level) + " [*a" + std::to_string(level - 1) + ", *a" +
                  std::to_string(level - 1) + "]";
    expect_refusal(laughs + "]", 1, "limit of 250000 values");
    expect_refusal(std::string(1000, '['), 1, "limit of 16 levels");
    expect_refusal(std::string((1 << 20) + 1, '#'), 0, "limit of 1 MiB");
    EXPECT_EQ(refusal([] { load_config("/dev/zero"); }).find("/dev/zero: larger than"), 0U);
    EXPECT_EQ(refusal([] { load_config("/"); }), "/: cannot be read: Is a directory");
    EXPECT_EQ(refusal([] { load_config("/no/such"); }), "/no/such: cannot be read: No such file or directory");
}

TEST(ConfigRefusal, ChecksAConfigurationMadeInCode) {
    std::byte memory[32];
    const std::span all{memory};
    const auto verdict = [](const std::function<void(StreamConfig&)>& change) {
        Config config{.streams = {{.name = "a", .qpn = 2, .message_size = 4, .messages_per_buffer = 4, .buffers = 2}}};
        change(config.streams[0]);
        return refusal([&] { validate(config); });
    };
    EXPECT_EQ(refusal([] { validate({}); }), "accepted");
    EXPECT_EQ(verdict([&](auto& s) { s.memory = {all.last(16), all.first(16)}; }), "accepted");
    const std::pair<std::function<void(StreamConfig&)>, std::string> cases[] = {
        {[](auto& s) { s.qpn = 0; }, "stream 'a': qpn: '0' is out of range"},
        {[](auto& s) { s.name = "a/b"; }, "stream 'a/b': name:"},
        {[](auto& s) { s.timeout = -s.timeout; }, "stream 'a': timeout_ms:"},
        {[](auto& s) { s.rkey = 1; }, "stream 'a': rkey: applies only"},
        {[&](auto& s) { s.memory = {all.first(16)}; }, "stream 'a': memory: 1 spans"},
        {[&](auto& s) {
             s.memory = {all.first(16), all.last(15)};
         },
         "stream 'a': memory: a span has 15"},
        {[&](auto& s) {
             s.memory = {all.last(16), all.subspan(1, 16)};
         },
         "stream 'a': memory: two spans overlap"},
    };
    for (const auto& [change, start] : cases) EXPECT_EQ(verdict(change).substr(0, start.size()), start);
}

}  // namespace
}  // namespace rocerx
