#include "pipeline/header_memo.hpp"

#include <algorithm>

namespace rocerx::pipeline {
namespace {

enum Extension { no_extension, deth, reth };

struct alignas(64) Mask {
    std::uint8_t bytes[kernels::Pattern::size];
};

/// Every header byte behind the MAC addresses counts, but for those that are free to change.
constexpr Mask mask_of(unsigned tags, bool ipv6, Extension extension) {
    const unsigned ip = wire::ethernet_size + tags * wire::vlan_tag_size;
    const unsigned bth = ip + (ipv6 ? wire::ipv6_size : wire::ipv4_size) + wire::udp_size,
                   behind = bth + wire::bth_size;
    Mask mask{};
    const auto set = [&](unsigned at, unsigned size, std::uint8_t value) { std::fill_n(mask.bytes + at, size, value); };
    set(12, behind - 12, 0xff);
    if (!ipv6) set(ip + 4, 2, 0), set(ip + 10, 2, 0);  // identification, header checksum
    set(bth - 2, 2, 0);                                // UDP checksum
    set(bth + 8, 4, 0);                                // AckReq and PSN
    if (extension == deth) set(behind, wire::deth_size, 0xff);
    if (extension == reth) set(behind + 8, 8, 0xff);  // R_Key and length, but not the address
    return mask;
}

/// By tags, IPv6 and Extension. Shared, so that they stay in the cache however many streams there are.
constexpr auto masks = [] {
    std::array<std::array<std::array<Mask, 3>, 2>, 3> all{};
    for (unsigned tags = 0; tags < all.size(); ++tags)
        for (const bool ipv6 : {false, true})
            for (const Extension extension : {no_extension, deth, reth})
                all[tags][ipv6][extension] = mask_of(tags, ipv6, extension);
    return all;
}();

}  // namespace

void HeaderMemo::remember(const wire::Frame& frame, const wire::Packet& packet) noexcept {
    stripped_tag = frame.stripped_tag;
    frame_size = frame.size;
    tag_ = packet.tag;
    payload_size_ = packet.payload_size;
    covered_size_ = packet.covered_size;
    ip_ = packet.ip - frame.data;
    bth_ = packet.bth - frame.data;
    payload_ = packet.payload - frame.data;
    ipv6_ = packet.ipv6;
    op_ = packet.op;

    const Extension extension = op_.reth ? reth : op_.transport == Transport::ud ? deth : no_extension;
    mask = masks[(ip_ - wire::ethernet_size) / wire::vlan_tag_size][ipv6_][extension].bytes;
    constexpr std::size_t longest_headers = 112;  // which the slack of the shortest frame still covers
    std::memcpy(headers, frame.data, longest_headers);
}

}  // namespace rocerx::pipeline
