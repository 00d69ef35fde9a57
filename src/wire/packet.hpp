// A view of a RoCEv2 packet. parse() checks the lengths once, so that no accessor reads out of bounds.
#pragma once

#include <optional>
#include <rocerx/counters.hpp>

#include "kernels/kernel.hpp"
#include "wire/frame.hpp"
#include "wire/opcode.hpp"
#include "wire/psn.hpp"

namespace rocerx::wire {

inline constexpr std::uint32_t cm_qpn = 1, multicast_qpn = 0xffffff;

struct Packet {
    const std::uint8_t* ip;
    const std::uint8_t* bth;
    const std::uint8_t* payload;
    std::uint32_t payload_size;
    std::uint32_t covered_size;  ///< from `ip` up to the ICRC
    OpcodeInfo op;
    std::uint16_t tag;  ///< TCI, or 0
    bool ipv6;

    std::uint16_t vlan() const noexcept { return tag & 0xfff; }
    IpAddress source_ip() const noexcept { return load_ip(ip + (ipv6 ? 8 : 12), ipv6); }
    IpAddress destination_ip() const noexcept { return load_ip(ip + (ipv6 ? 24 : 16), ipv6); }
    std::uint8_t traffic_class() const noexcept { return ipv6 ? load16(ip) >> 4 : ip[1]; }
    bool ecn_marked() const noexcept { return (traffic_class() & 3) == 3; }
    bool may_fragment() const noexcept { return !ipv6 && !(ip[6] & 0x40); }
    std::uint16_t source_port() const noexcept { return load16(bth - 8); }
    std::uint16_t destination_port() const noexcept { return load16(bth - 6); }

    std::uint8_t opcode() const noexcept { return bth[0]; }
    unsigned pad() const noexcept { return bth[1] >> 4 & 3; }
    std::uint16_t pkey() const noexcept { return load16(bth + 2); }
    std::uint32_t qpn() const noexcept { return load32(bth + 4) & 0xffffff; }
    bool ack_requested() const noexcept { return bth[8] & 0x80; }
    Psn psn() const noexcept { return Psn{load32(bth + 8)}; }

    // Each of these needs its header: DETH, RETH or AETH.
    std::uint32_t qkey() const noexcept { return load32(bth + bth_size); }
    std::uint32_t source_qpn() const noexcept { return load32(bth + bth_size + 4) & 0xffffff; }
    std::uint64_t address() const noexcept { return load64(bth + bth_size); }
    std::uint32_t rkey() const noexcept { return load32(bth + bth_size + 8); }
    std::uint32_t write_length() const noexcept { return load32(bth + bth_size + 12); }
    std::uint8_t syndrome() const noexcept { return bth[bth_size]; }
    std::uint32_t msn() const noexcept { return load32(bth + bth_size) & 0xffffff; }

    std::optional<std::uint32_t> immediate() const noexcept {
        return op.immediate ? std::optional{load32(payload - immediate_size)} : std::nullopt;
    }
    Sender sender() const noexcept { return {source_ip(), vlan(), op.transport == Transport::ud ? source_qpn() : 0}; }
    kernels::Covered covered() const noexcept { return {ip, covered_size, ipv6}; }
    std::uint32_t icrc() const noexcept { return load_le<std::uint32_t>(ip + covered_size); }
};

/// Keys match when their partitions are equal and one of them is a full member.
constexpr bool pkeys_match(std::uint16_t a, std::uint16_t b) noexcept {
    return (a & 0x7fff) != 0 && ((a ^ b) & 0x7fff) == 0 && ((a | b) & 0x8000) != 0;
}

namespace detail {

/// For a frame that is too short for RoCE: other traffic is none of our business, RoCE was cut.
inline Drop short_frame(const std::uint8_t* udp, std::ptrdiff_t left, std::uint16_t udp_port) noexcept {
    return left >= 4 && udp_port && load16(udp + 2) != udp_port ? Drop::not_roce : Drop::truncated;
}

/// IPv4 with options, in fragments or with a wrong version is never RoCE; say so if it was meant to be.
inline Drop odd_ipv4(const std::uint8_t* ip, std::size_t left, std::uint16_t udp_port) noexcept {
    const unsigned header = (ip[0] & 15) * 4;
    const bool has_udp = (load16(ip + 6) & 0x1fff) == 0 && left >= header + udp_size;
    return has_udp && load16(ip + header + 2) == udp_port ? Drop::malformed : Drop::not_roce;
}

}  // namespace detail

/// Fills `packet`, or says why the frame is not a well-formed RoCEv2 packet to `udp_port` (0: any).
[[gnu::always_inline]] inline std::optional<Drop> parse(const Frame& frame, std::uint16_t udp_port,
                                                        Packet& packet) noexcept {
    const auto link = parse_link(frame);
    if (!link) [[unlikely]]
        return Drop::truncated;
    const bool ipv6 = link->type == ether_type::ipv6;
    if (!ipv6 && link->type != ether_type::ipv4) [[unlikely]]
        return Drop::not_roce;
    const std::uint8_t* ip = frame.data + link->offset;
    const std::uint32_t left = frame.size - link->offset, ip_size = ipv6 ? ipv6_size : ipv4_size;
    if (left < ip_size) [[unlikely]]
        return Drop::truncated;
    if (ip[ipv6 ? 6 : 9] != udp_protocol) [[unlikely]]
        return Drop::not_roce;
    if (!ipv6 && (ip[0] != 0x45 || load16(ip + 6) & 0x3fff)) [[unlikely]]
        return detail::odd_ipv4(ip, left, udp_port);

    const std::uint8_t* udp = ip + ip_size;
    if (left < ip_size + udp_size + bth_size) [[unlikely]]
        return detail::short_frame(udp, left - ip_size, udp_port);
    if (load16(udp + 2) != udp_port && udp_port) [[unlikely]]
        return Drop::not_roce;
    const std::uint32_t udp_length = load16(udp + 4);
    if (left < ip_size + udp_length) [[unlikely]]
        return Drop::truncated;
    const bool lengths_agree =
        ipv6 ? load16(ip + 4) == udp_length && ip[0] >> 4 == 6 : load16(ip + 2) == ipv4_size + udp_length;

    const std::uint8_t* bth = udp + udp_size;
    const OpcodeInfo op = opcodes[bth[0]];
    const std::uint32_t overhead = udp_size + op.header_size + (bth[1] >> 4 & 3) + icrc_size;
    if (!lengths_agree || udp_length < overhead || (bth[1] & 15) != 0) [[unlikely]]
        return Drop::malformed;
    // One by one: a copy of the whole would load wide what was just stored narrow, and wait for all earlier stores.
    packet.ip = ip;
    packet.bth = bth;
    packet.payload = bth + op.header_size;
    packet.payload_size = udp_length - overhead;
    packet.covered_size = ip_size + udp_length - icrc_size;
    packet.op = op;
    packet.tag = link->tag;
    packet.ipv6 = ipv6;
    return std::nullopt;
}

}  // namespace rocerx::wire
