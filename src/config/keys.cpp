// Every key, once, with its form, its range and where it applies. The defaults are those of rocerx/config.hpp.
#include "config/keys.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/table.hpp"
#include "config/text.hpp"

namespace rocerx::config {
namespace {

using namespace std::chrono_literals;
using Stream = StreamConfig;

constexpr std::size_t max_streams = 1024, max_ports = 32, max_addresses = 64, max_lcores = 64, max_arguments = 1024;
constexpr auto longest_time = 24h * 365;

constexpr Integer bits16{0, 0xffff}, bits24{0, 0xffffff}, key32{0, 0xffffffff, Integer::hex};
constexpr Duration milliseconds{1ms, 1us, longest_time}, microseconds{1us, 0s, 1s};

constexpr Scope<Stream> ud{"UD streams", [](const Stream& s) { return s.transport == Transport::ud; }};
constexpr Scope<Stream> connected{"UC and RC streams", [](const Stream& s) { return s.transport != Transport::ud; }};
constexpr Scope<Stream> rc{"RC streams", [](const Stream& s) { return s.transport == Transport::rc; }};
constexpr Scope<Stream> slots{"streams without 'buffer_size'", [](const Stream& s) { return s.buffer_size == 0; }};
constexpr Scope<Stream> writable{"UC and RC streams with 'buffer_size'",
                                 [](const Stream& s) { return connected.holds(s) && !slots.holds(s); }};
constexpr Scope<Stream> region{"RDMA WRITE streams, which have an 'rkey'",
                               [](const Stream& s) { return s.rkey.has_value(); }};
// Packed messages are always in arrival order, and may say so.
constexpr Scope<Stream> placed{
    slots.where, [](const Stream& s) { return slots.holds(s) || (!s.rkey && s.placement == Placement::arrival); }};
constexpr Scope<Stream> counted{"streams with 'placement: counter' or 'placement: immediate'", [](const Stream& s) {
                                    return s.placement == Placement::counter || s.placement == Placement::immediate;
                                }};

Table<CounterField> counter_keys() {
    return {{
        key("offset", &CounterField::offset, Integer{0, 4095}),
        key("width", &CounterField::width, Integer{1, 8}),
        key("byte_order", &CounterField::big_endian, Choice<bool>{"little", "big"}),
        key("shift", &CounterField::shift, Integer{0, 56}),
        key("bits", &CounterField::bits, Integer{8, 64}),
        key("first", &CounterField::first, Integer{0, UINT64_MAX}),
        key("strip", &CounterField::strip, Integer{0, 4095}),
    }};
}

/// `cnp: true` stands for a map of defaults.
struct Cnp {
    Table<CnpConfig> table{{
        key("min_interval_us", &CnpConfig::min_interval, microseconds),
        key("dscp", &CnpConfig::dscp, Integer{0, 63}),
        key("vlan_priority", &CnpConfig::vlan_priority, Integer{0, 7}),
    }};

    std::optional<CnpConfig> read(const Node& node) const {
        if (node.kind == Node::Kind::map) return table.read(node);
        return Flag{}.read(node) ? std::optional{CnpConfig{}} : std::nullopt;
    }

    Node show(const CnpConfig& cnp) const {
        Node map = table.show(cnp);
        return map.children.empty() ? Flag{}.show(true) : map;
    }
};

struct UdpPort {
    std::uint64_t read(const Node& node) const { return is_word(node, "any") ? 0 : bits16.read(node); }
    Node show(std::uint64_t port) const { return port == 0 ? plain("any") : bits16.show(port); }
};

void read_vlan(Stream& stream, const Node& node) {
    const bool is_number = node.text.find_first_of("0123456789") != std::string::npos;
    if (is_number)
        stream.vlan = Integer{0, 4094}.read(node);
    else if (Choice<bool>{"untagged", "any"}.read(node))
        stream.any_vlan = true;
    else
        stream.vlan = untagged;
}

Node show_vlan(const Stream& stream) {
    if (stream.any_vlan) return plain("any");
    return stream.vlan == untagged ? plain("untagged") : show_value(bits16, stream.vlan);
}

Table<Stream> stream_keys() {
    return {{
        key("name", &Stream::name, Name{}, {}, Need::required),
        key("port", &Stream::port, Text{}),
        key("transport", &Stream::transport, Choice<Transport>{"ud", "uc", "rc"}, {}, Need::shown),
        key("qpn", &Stream::qpn, Integer{2, 0xfffffe}, {}, Need::required),
        key("qkey", &Stream::qkey, key32, ud, Need::required),
        key("peer_qpn", &Stream::peer_qpn, bits24, connected),
        key("path_mtu", &Stream::path_mtu, Integer{256, 4096}, connected, Need::shown),

        key("rkey", &Stream::rkey, key32, writable),
        key("address", &Stream::address, Integer{0, UINT64_MAX, Integer::hex}, region, Need::shown),
        key("close_on_immediate", &Stream::close_on_immediate, Flag{}, region),
        key("buffer_size", &Stream::buffer_size, Integer{1, 1ULL << 40, Integer::bytes}),
        key("message_size", &Stream::message_size, Integer{1, 1ULL << 31, Integer::bytes}, slots, Need::required),
        key("messages_per_buffer", &Stream::messages_per_buffer, Integer{1, 1ULL << 31}, slots, Need::required),
        key("buffers", &Stream::buffers, Integer{1, 1 << 16}, {}, Need::shown),
        key("placement", &Stream::placement, Choice<Placement>{"psn", "arrival", "immediate", "counter"}, placed),
        key("counter", &Stream::counter, counter_keys(), counted),

        key("first_psn", &Stream::first_psn, bits24),
        key("timeout_ms", &Stream::timeout, milliseconds),
        key("reorder_window", &Stream::reorder_window, Integer{0, 4096}),
        key("acquisition_gap_ms", &Stream::acquisition_gap, milliseconds),

        key("pkey", &Stream::pkey, Integer{0, 0xffff, Integer::hex}),
        {"vlan", read_vlan, show_vlan},
        key("source_ip", &Stream::source_ip, Address{}),
        key("source_qpn", &Stream::source_qpn, bits24, ud),
        key("source_udp_port", &Stream::source_udp_port, bits16),
        key("multicast_group", &Stream::multicast_group, Address{.multicast = true}, ud),

        key("rnr_timer", &Stream::rnr_timer, Integer{0, 31}, rc),
        key("cnp", &Stream::cnp, Cnp{}),
        key("icrc", &Stream::icrc, Choice<IcrcPolicy>{"drop", "flag", "off"}),
        key("lcores", &Stream::lcores, List<unsigned, Integer>{bits16, max_lcores}),
    }};
}

Table<PortConfig> port_keys() {
    return {{
        key("name", &PortConfig::name, Text{}),
        key("device", &PortConfig::device, Text{}),
        key("ip", &PortConfig::ip, List<IpAddress, Address>{{}, max_addresses}),
        key("udp_port", &PortConfig::udp_port, UdpPort{}),
        key("rx_descriptors", &PortConfig::rx_descriptors, Integer{32, 32768}),
        key("mtu", &PortConfig::mtu, Integer{68, 65535}),
        key("hardware_timestamps", &PortConfig::hardware_timestamps, Flag{}),
        key("announce_interval_s", &PortConfig::announce_interval, Duration{1s, 0s, longest_time}),
    }};
}

/// A stream or a port, whose faults say which.
template <class Owner>
struct Entry : Table<Owner> {
    std::string_view noun;

    Owner read(const Node& map) const {
        try {
            return Table<Owner>::read(map);
        } catch (const Fault& fault) {
            if (map.kind != Node::Kind::map) throw;
            throw Fault{fault.line, fmt::format("{}: {}", subject(noun, map), fault.message)};
        }
    }
};

const Table<Config>& top_level_keys() {
    static const Table<Config> table{{
        key("eal", &Config::eal, Arguments{{{}, max_arguments}}),
        key("kernel", &Config::kernel, Text{}),
        key("idle_sleep_us", &Config::idle_sleep, microseconds),
        key("ports", &Config::ports, List<PortConfig, Entry<PortConfig>>{{port_keys(), "port"}, max_ports}),
        key("streams", &Config::streams, List<Stream, Entry<Stream>>{{stream_keys(), "stream"}, max_streams}),
    }};
    return table;
}

/// A key of the user's own that holds anchors.
bool is_template(const Node& node) {
    const auto& keys = top_level_keys().keys;
    const bool is_ours = std::ranges::find(keys, node.key, &Key<Config>::name) != keys.end();
    return !is_ours && (node.aliased || node.key.starts_with("x-"));
}

}  // namespace

Config read_keys(const Node& root) {
    Node ours = root;
    std::erase_if(ours.children, is_template);
    return top_level_keys().read(ours);
}

Node show_keys(const Config& config) { return top_level_keys().show(config); }

std::string subject(std::string_view noun, const Node& entry) {
    const Node* name = entry.find("name");
    if (!name || name->text.empty()) return std::string{noun};
    const bool readable = is_printable(name->text) && name->text.size() < 256;
    return fmt::format("{} {}", noun, readable ? "'" + name->text + "'" : quote(name->text));
}

}  // namespace rocerx::config
