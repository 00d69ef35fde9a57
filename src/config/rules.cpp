#include "config/rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <utility>

#include "config/keys.hpp"
#include "config/text.hpp"
#include "config/values.hpp"
#include "placement/buffer_state.hpp"

namespace rocerx::config {
namespace {

constexpr std::uint64_t max_packet = 4096, max_message = 1ULL << 31, max_buffer = 1ULL << 40;

/// A stream or a port, with its place in the document.
template <class Owner>
struct Site : Owner {
    std::string_view noun;
    Node entry;

    template <class... Arguments>
    [[noreturn]] void refuse(std::string_view key, fmt::format_string<Arguments...> text, Arguments&&... values) const {
        const Node* node = entry.find(key);
        throw Fault{(node ? *node : entry).line, fmt::format("{}: {}: {}", subject(noun, entry), key,
                                                             fmt::format(text, std::forward<Arguments>(values)...))};
    }
};
using Stream = Site<StreamConfig>;
using Port = Site<PortConfig>;

template <class Owner>
std::vector<Site<Owner>> sites(const std::vector<Owner>& owners, std::string_view noun, const Node* list) {
    std::vector<Site<Owner>> found;
    if (!list) return found;
    for (auto& entry : entries(*list, owners.size())) found.push_back({owners[found.size()], noun, std::move(entry)});
    return found;
}

std::uint64_t packet_bytes(const Stream& stream) {
    return stream.transport == Transport::ud ? max_packet : stream.path_mtu;
}

void check_transport(const Stream& stream) {
    if (!std::has_single_bit(stream.path_mtu))
        stream.refuse("path_mtu",
                      "{} is not a RoCE path MTU; use 256, 512, 1024, 2048 or 4096 (1024 on a link of "
                      "1500 bytes)",
                      stream.path_mtu);
    const bool replies = stream.transport == Transport::rc || (stream.transport == Transport::uc && stream.cnp);
    if (replies && !stream.peer_qpn)
        stream.refuse("peer_qpn", "missing, and no packet says where {} go; add the sender's QPN",
                      stream.transport == Transport::rc ? "ACKs" : "CNPs");
    if ((stream.pkey & 0x7fff) == 0) stream.refuse("pkey", "partition 0 is invalid; the default one is 0xffff");
    if (stream.vlan && stream.any_vlan) stream.refuse("vlan", "both an ID and any_vlan are set; keep one");
}

void check_slots(const Stream& stream) {
    const auto sent = stream.message_size + stream.counter.strip;
    if (stream.transport == Transport::ud && sent > max_packet)
        stream.refuse("message_size",
                      "a UD message is one packet of at most {} bytes, not {}; use a smaller size, "
                      "or UC or RC",
                      max_packet, sent);
    if (sent > max_message)
        stream.refuse("message_size", "with 'strip' a message passes {} bytes; use a smaller size", max_message);
    if (stream.placement == Placement::immediate && stream.transport == Transport::uc && sent > stream.path_mtu)
        stream.refuse("placement",
                      "the immediate comes in a message's last packet, so a UC message must fit the "
                      "path_mtu of {}; use 'placement: counter', or RC",
                      stream.path_mtu);
    if (stream.buffer_bytes() > max_buffer)
        stream.refuse("messages_per_buffer",
                      "a buffer of {} bytes passes the limit of 1 TiB, and the host's memory; "
                      "use fewer",
                      stream.buffer_bytes());
}

void check_counter(const Stream& stream) {
    const CounterField &counter = stream.counter, usual;
    if (stream.placement == Placement::immediate) {
        if (counter.offset != usual.offset || counter.width != usual.width || counter.big_endian != usual.big_endian ||
            counter.strip != usual.strip)
            stream.refuse("counter",
                          "offset, width, byte_order and strip apply only to 'placement: counter'; "
                          "remove them");
    } else {
        const auto first_packet = std::min(packet_bytes(stream), stream.message_size + counter.strip);
        if (counter.offset + counter.width > first_packet || counter.strip > first_packet)
            stream.refuse("counter",
                          "the field and the header must lie in a message's first packet, of {} bytes; "
                          "lower offset, width or strip",
                          first_packet);
    }
    const unsigned field = counter.width * 8, bits = counter.bits.value_or(field - std::min(field, counter.shift));
    if (bits < 8 || counter.shift + bits > field)
        stream.refuse("counter", "a field of {} bits has no room for {} bits above a shift of {}; lower shift or bits",
                      field, std::max(bits, 8U), counter.shift);
    if (std::cmp_greater(std::bit_width(counter.first), bits))
        stream.refuse("counter", "first, {}, does not fit in {} bits; lower it", counter.first, bits);
}

void check_layout(const Stream& stream) {
    if (stream.layout() == Layout::slots) check_slots(stream);
    if (stream.placement == Placement::counter || stream.placement == Placement::immediate) check_counter(stream);
    if (stream.layout() == Layout::packed && stream.transport != Transport::ud && stream.buffers < 2)
        stream.refuse("buffers", "a message that outgrows one buffer moves to the next; use 2 or more");
    if (stream.rkey && stream.buffers * stream.buffer_size > UINT64_MAX - stream.address)
        stream.refuse("address", "{} buffers of {} bytes from here pass the end of 64 bits; lower it", stream.buffers,
                      stream.buffer_size);
}

void check_ports(const std::vector<Port>& ports) {
    std::set<std::string> names, devices;
    for (const auto& port : ports) {
        if (!names.insert(port.name).second)
            port.refuse("name", "an earlier port has the same name; give each its own");
        if (!port.device.empty() && !devices.insert(lower_case(port.device)).second)
            port.refuse("device", "an earlier port has the same device; list each once");
        if (std::set(port.ip.begin(), port.ip.end()).size() != port.ip.size())
            port.refuse("ip", "an address is repeated; list each once");
    }
}

std::size_t port_index(const Stream& stream, const std::vector<Port>& ports) {
    if (stream.port.empty()) return 0;
    std::vector<std::string_view> names;
    for (const auto& port : ports) {
        if (port.name == stream.port) return &port - ports.data();
        if (!port.name.empty()) names.push_back(port.name);
    }
    stream.refuse("port", "no port is named {}; {}", quote(stream.port),
                  names.empty() ? "add it under 'ports', or remove the key" : suggest(stream.port, names));
}

void check_identities(const std::vector<Stream>& streams, const std::vector<Port>& ports) {
    std::set<std::string> names;
    std::map<std::pair<std::size_t, std::uint32_t>, const Stream*> queue_pairs;
    std::set<std::pair<std::size_t, IpAddress>> groups;
    for (const auto& stream : streams) {
        if (!names.insert(stream.name).second)
            stream.refuse("name", "duplicate name: an earlier stream has it; give each its own");
        const std::size_t port = port_index(stream, ports);
        if (stream.multicast_group && !groups.insert({port, *stream.multicast_group}).second)
            stream.refuse(
                "multicast_group",
                "an earlier stream on this port has the same group, and a packet is delivered once; remove one");
        if (const auto [other, fresh] = queue_pairs.insert({{port, stream.qpn}, &stream}); !fresh)
            stream.refuse("qpn", "duplicate QPN: stream '{}' has {} on the same port; give each its own",
                          other->second->name, stream.qpn);
    }
}

void check_lcores(const std::vector<Stream>& streams) {
    std::map<unsigned, const Stream*> crews;
    for (const auto& stream : streams) {
        const auto& lcores = stream.lcores;
        if (std::set(lcores.begin(), lcores.end()).size() != lcores.size())
            stream.refuse("lcores", "an lcore is repeated; list each once");
        if (lcores.size() < 2) continue;
        if (const Stream* other = crews.emplace(lcores[0], &stream).first->second; other->lcores != lcores)
            stream.refuse("lcores",
                          "lcore {} already shares its work with the lcores of stream '{}'; give both "
                          "streams the same list, or start this one with another lcore",
                          lcores[0], other->name);
    }
}

void check_own_memory(const std::vector<Stream>& streams) {
    std::map<std::uintptr_t, std::uintptr_t> ends;
    for (const auto& stream : streams) {
        if (!stream.memory.empty() && stream.memory.size() != stream.buffers)
            stream.refuse("memory", "{} spans for {} buffers; give one for each", stream.memory.size(), stream.buffers);
        for (const auto span : stream.memory) {
            if (!span.data() || span.size() != stream.buffer_bytes())
                stream.refuse("memory", "a span has {} bytes; give each {}", span.data() ? span.size() : 0,
                              stream.buffer_bytes());
            const auto start = reinterpret_cast<std::uintptr_t>(span.data());
            const auto later = ends.lower_bound(start + span.size());
            if (later != ends.begin() && std::prev(later)->second > start)
                stream.refuse("memory", "two spans overlap; give each buffer its own bytes");
            ends.emplace(start, start + span.size());
        }
    }
}

void check_total_memory(const std::vector<Stream>& streams, const MemoryLimit& limit) {
    constexpr double gib = 1 << 30;
    std::uint64_t total = 0;
    for (const auto& stream : streams) {
        const std::uint64_t payload = stream.memory.empty() ? stream.buffer_bytes() : 0;
        total += stream.buffers * (payload + placement::BufferState::metadata_bytes(stream));
        if (total > limit.bytes)
            stream.refuse("buffers",
                          "{} of {} bytes bring the buffers and their records to {:.2f} GiB, but {} is "
                          "{:.2f} GiB; use fewer or smaller buffers",
                          stream.buffers, stream.buffer_bytes(), total / gib, limit.name, limit.bytes / gib);
    }
}

}  // namespace

void check_rules(const Config& config, const Node& root, const MemoryLimit& memory) {
    const auto ports = sites(config.ports, "port", root.find("ports"));
    const auto streams = sites(config.streams, "stream", root.find("streams"));
    check_ports(ports);
    for (const auto& stream : streams) {
        check_transport(stream);
        check_layout(stream);
    }
    check_identities(streams, ports);
    check_lcores(streams);
    check_own_memory(streams);
    check_total_memory(streams, memory);
}

}  // namespace rocerx::config
