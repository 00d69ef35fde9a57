#include "transport/neighbours.hpp"

#include <algorithm>

namespace rocerx::transport {
namespace {

using namespace wire;

constexpr std::size_t arp_size = 28, icmp_header = 4;
constexpr std::uint64_t arp_for_ipv4_over_ethernet = 0x0001'0800'06'04'0000;
constexpr std::uint16_t arp_request = 1, arp_reply = 2;
constexpr std::uint8_t icmp4 = 1, echo4_reply = 0, echo4 = 8;
constexpr std::uint8_t icmp6 = 58, echo6 = 128, echo6_reply = 129, solicitation = 135, advertisement = 136;
constexpr std::uint8_t last_discovery_type = 143;  // up to multicast listener reports
constexpr MacAddress broadcast{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}, all_nodes_mac{0x33, 0x33, 0, 0, 0, 1};
constexpr IpAddress all_nodes{{0xff, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

}  // namespace

Neighbours::Neighbours(std::vector<IpAddress> addresses, bool answers, Replies& replies)
    : addresses_{std::move(addresses)}, answers_{answers}, replies_{replies} {}

bool Neighbours::is_ours(const IpAddress& address) const noexcept {
    return std::find(addresses_.begin(), addresses_.end(), address) != addresses_.end();
}

bool Neighbours::handle(const Frame& frame) noexcept {
    const auto link = parse_link(frame);
    if (!link) return false;
    const Bytes rest{frame.data + link->offset, frame.data + frame.size};
    const Route route = replies_.route_back(frame, link->tag);
    if (link->type == ether_type::arp) return handle_arp(rest, route);
    const bool ipv6 = link->type == ether_type::ipv6;
    return (ipv6 || link->type == ether_type::ipv4) && handle_icmp(rest, ipv6, route);
}

bool Neighbours::handle_arp(Bytes arp, Route route) noexcept {
    if (arp.size() < arp_size || load64(arp.data()) != (arp_for_ipv4_over_ethernet | arp_request)) return true;
    route.source_ip = load_ip(&arp[24], false);
    route.destination_ip = load_ip(&arp[14], false);
    // An announcement, such as our own looped back, asks nothing.
    if (answers_for(route.source_ip) && route.source_ip != route.destination_ip) send_arp(route, arp_reply);
    return true;
}

bool Neighbours::handle_icmp(Bytes ip, bool ipv6, Route route) noexcept {
    const std::size_t header = ipv6 ? ipv6_size : ipv4_size;
    if (ip.size() < header + 8) return false;
    if (ipv6 ? ip[6] != icmp6 : ip[0] != 0x45 || ip[9] != icmp4 || load16(&ip[6]) & 0x3fff) return false;
    const std::size_t end = ipv6 ? header + load16(&ip[4]) : load16(&ip[2]);
    if (end < header + 8 || end > ip.size()) return false;
    const std::uint8_t type = ip[header];
    const Bytes body = ip.subspan(header + icmp_header, end - header - icmp_header);
    route.destination_ip = load_ip(&ip[ipv6 ? 8 : 12], ipv6);
    route.source_ip = load_ip(&ip[ipv6 ? 24 : 16], ipv6);

    if (type == (ipv6 ? echo6 : echo4)) {
        if (answers_for(route.source_ip)) send_icmp(route, ipv6 ? echo6_reply : echo4_reply, body);
    } else if (ipv6 && type == solicitation && body.size() >= 20 && ip[7] == 255) {
        route.source_ip = load_ip(&body[4], true);
        const bool has_asker = route.destination_ip != IpAddress{};
        if (answers_for(route.source_ip) && !route.source_ip.is_v4()) send_advertisement(route, has_asker);
    }
    return ipv6 ? type >= echo6 && type <= last_discovery_type : type == echo4 || type == echo4_reply;
}

void Neighbours::announce(const MacAddress& mac, std::uint16_t vlan) noexcept {
    for (const IpAddress& address : addresses_) {
        const Route route{mac, broadcast, vlan, address, address};
        address.is_v4() ? send_arp(route, arp_request) : send_advertisement(route, false);
    }
}

void Neighbours::send_arp(const Route& route, std::uint16_t operation) noexcept {
    std::uint8_t* out = replies_.reserve(Replies::small_frame);
    if (!out) return;
    std::uint8_t* arp = write_link(out, route, ether_type::arp);
    const MacAddress target = operation == arp_reply ? route.destination_mac : MacAddress{};
    store64(arp, arp_for_ipv4_over_ethernet | operation);
    std::memcpy(arp + 8, route.source_mac.data(), 6);
    std::memcpy(arp + 14, &route.source_ip.bytes[12], 4);
    std::memcpy(arp + 18, target.data(), 6);
    std::memcpy(arp + 24, &route.destination_ip.bytes[12], 4);
    replies_.add(arp + arp_size);
}

void Neighbours::send_advertisement(Route route, bool solicited) noexcept {
    constexpr std::uint8_t solicited_flag = 0x40, override_flag = 0x20;
    constexpr std::uint16_t target_address_option = 0x0201;
    if (!solicited) route.destination_mac = all_nodes_mac, route.destination_ip = all_nodes;
    route.hop_limit = 255;
    std::uint8_t body[28] = {std::uint8_t(override_flag | (solicited ? solicited_flag : 0))};
    std::memcpy(body + 4, route.source_ip.bytes.data(), 16);
    store16(body + 20, target_address_option);
    std::memcpy(body + 22, route.source_mac.data(), 6);
    send_icmp(route, advertisement, body);
}

void Neighbours::send_icmp(const Route& route, std::uint8_t type, Bytes body) noexcept {
    const std::size_t size = icmp_header + body.size();
    std::uint8_t* out = replies_.reserve(ethernet_size + vlan_tag_size + ipv6_size + size);
    if (!out) return;
    const bool ipv6 = !route.source_ip.is_v4();
    std::uint8_t* icmp = write_ip(out, route, ipv6 ? icmp6 : icmp4, size);
    store32(icmp, std::uint32_t{type} << 24);
    std::copy(body.begin(), body.end(), icmp + icmp_header);
    // IPv6 also sums a pseudo-header, whose addresses lie just before the message.
    store16(icmp + 2, ipv6 ? internet_checksum(icmp - 32, 32 + size, size + icmp6) : internet_checksum(icmp, size));
    replies_.add(icmp + size);
}

}  // namespace rocerx::transport
