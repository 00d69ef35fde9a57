#include "traffic_route.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <rocerx/error.hpp>

namespace rocerx::send {
namespace {

constexpr std::uint32_t default_source_qpn = 0x11;
constexpr std::uint8_t ecn_capable = 2;

/// A host of the ranges that are reserved for documentation.
IpAddress example_address(bool ipv6, std::uint8_t host) {
    if (ipv6) return {{0x20, 0x01, 0x0d, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, host}};
    return {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 192, 0, 2, host}};
}

bool wants_ipv6(const StreamConfig& stream, const PortConfig& port, const TrafficOptions& options) {
    if (options.ipv6) return true;
    for (const auto& ip : {options.destination_ip, options.source_ip, stream.multicast_group, stream.source_ip})
        if (ip) return !ip->is_v4();
    return !port.ip.empty() && !port.ip.front().is_v4();
}

IpAddress destination(const StreamConfig& stream, const PortConfig& port, const TrafficOptions& options, bool ipv6) {
    if (options.destination_ip) return *options.destination_ip;
    if (stream.multicast_group) return *stream.multicast_group;
    if (port.ip.empty()) return example_address(ipv6, 2);
    const auto match = std::ranges::find(port.ip, !ipv6, &IpAddress::is_v4);
    return match == port.ip.end() ? port.ip.front() : *match;
}

MacAddress multicast_mac(const IpAddress& group) {
    const auto& ip = group.bytes;
    if (group.is_v4()) return {0x01, 0x00, 0x5e, std::uint8_t(ip[13] & 0x7f), ip[14], ip[15]};
    return {0x33, 0x33, ip[12], ip[13], ip[14], ip[15]};
}

}  // namespace

wire::Route route_to(const StreamConfig& stream, const PortConfig& port, const TrafficOptions& options) {
    const bool ipv6 = wants_ipv6(stream, port, options);
    wire::Route route{.tag = options.vlan.value_or(stream.vlan.value_or(untagged)),
                      .destination_ip = destination(stream, port, options, ipv6),
                      .traffic_class = std::uint8_t(options.dscp << 2 | (options.ecn_capable ? ecn_capable : 0))};
    const bool first_is_taken = route.destination_ip == example_address(ipv6, 1);
    route.source_ip = options.source_ip.value_or(stream.source_ip.value_or(example_address(ipv6, 1 + first_is_taken)));
    if (route.source_ip.is_v4() == ipv6 || route.destination_ip.is_v4() == ipv6)
        throw ConfigError{fmt::format(
            "stream '{}': cannot send IPv{} from {} to {}; give a --source-ip and a --destination-ip of that version",
            stream.name, ipv6 ? 6 : 4, route.source_ip.to_string(), route.destination_ip.to_string())};
    if (route.destination_ip.is_multicast()) route.destination_mac = multicast_mac(route.destination_ip);
    route.source_mac = options.source_mac.value_or(route.source_mac);
    route.destination_mac = options.destination_mac.value_or(route.destination_mac);
    return route;
}

wire::Headers headers_for(const StreamConfig& stream, const PortConfig& port, const TrafficOptions& options) {
    const bool multicast = route_to(stream, port, options).destination_ip.is_multicast();
    return {.source_port = stream.source_udp_port.value_or(0xc000 | (stream.qpn & 0x3fff)),
            .destination_port = port.udp_port ? port.udp_port : roce_udp_port,
            .padded = !options.unpadded,
            .pkey = std::uint16_t(stream.pkey | 0x8000),  // two limited members would not match
            .qpn = multicast ? wire::multicast_qpn : stream.qpn,
            .psn = wire::Psn{options.first_psn.value_or(stream.first_psn.value_or(0))},
            .qkey = stream.qkey,
            .source_qpn = stream.source_qpn.value_or(stream.peer_qpn.value_or(default_source_qpn)),
            .rkey = stream.rkey.value_or(0)};
}

}  // namespace rocerx::send
