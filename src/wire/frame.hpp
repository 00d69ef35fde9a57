// An Ethernet frame as a source hands it over, and its link layer.
#pragma once

#include <cstdint>
#include <optional>
#include <rocerx/buffer.hpp>

#include "kernels/kernel.hpp"
#include "wire/bytes.hpp"

namespace rocerx::wire {

inline constexpr unsigned ethernet_size = 14, vlan_tag_size = 4, ipv4_size = 20, ipv6_size = 40, udp_size = 8;
inline constexpr unsigned max_payload = 4096;
inline constexpr std::uint8_t udp_protocol = 17;
/// Two tags, IPv6, the longest headers of a data packet, a full payload and the ICRC.
inline constexpr unsigned max_frame_size = ethernet_size + 2 * vlan_tag_size + ipv6_size + udp_size + 32 + 4096 + 4;

namespace ether_type {
inline constexpr std::uint16_t ipv4 = 0x0800, arp = 0x0806, vlan = 0x8100, ipv6 = 0x86dd, outer_vlan = 0x88a8;
}

using Frame = kernels::Frame;

struct Link {
    std::uint16_t type;    ///< the EtherType behind any tags
    std::uint16_t tag;     ///< the outermost TCI, or 0
    std::uint32_t offset;  ///< of the network header
};

/// Empty if the frame ends within its link header.
inline std::optional<Link> parse_link(const Frame& frame) noexcept {
    if (frame.size < ethernet_size) return std::nullopt;
    Link link{load16(frame.data + 12), std::uint16_t(frame.stripped_tag), ethernet_size};
    for (int tags = 0; tags < 2 && (link.type == ether_type::vlan || link.type == ether_type::outer_vlan); ++tags) {
        if (frame.size < link.offset + vlan_tag_size) return std::nullopt;
        if (!link.tag) link.tag = load16(frame.data + link.offset);
        link.type = load16(frame.data + link.offset + 2);
        link.offset += vlan_tag_size;
    }
    return link;
}

inline IpAddress load_ip(const std::uint8_t* at, bool ipv6) noexcept {
    IpAddress address;
    if (ipv6) {
        std::memcpy(address.bytes.data(), at, 16);
    } else {
        store_le(&address.bytes[8], std::uint64_t{load_le<std::uint32_t>(at)} << 32 | 0xffff0000);
    }
    return address;
}

}  // namespace rocerx::wire
