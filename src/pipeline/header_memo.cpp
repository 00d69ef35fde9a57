#include "pipeline/header_memo.hpp"

namespace rocerx::pipeline {

void HeaderMemo::remember(const wire::Frame& frame, const wire::Packet& packet) noexcept {
    stripped_tag_ = frame.stripped_tag;
    tag_ = packet.tag;
    frame_size_ = frame.size;
    payload_size_ = packet.payload_size;
    covered_size_ = packet.covered_size;
    ip_ = packet.ip - frame.data;
    bth_ = packet.bth - frame.data;
    payload_ = packet.payload - frame.data;
    ipv6_ = packet.ipv6;
    op_ = packet.op;

    // Every header byte counts, but for those that are free to change.
    std::uint8_t mask[begin + sizeof mask_]{};
    std::memset(mask, 0xff, bth_ + wire::bth_size + (op_.transport == Transport::ud ? wire::deth_size : 0));
    if (!ipv6_) {
        wire::store16(mask + ip_ + 4, 0);   // identification
        wire::store16(mask + ip_ + 10, 0);  // header checksum
    }
    wire::store16(mask + bth_ - 2, 0);  // UDP checksum
    wire::store32(mask + bth_ + 8, 0);  // AckReq and PSN
    std::memcpy(mask_, mask + begin, sizeof mask_);
    std::memcpy(bytes_, frame.data + begin, sizeof bytes_);
}

}  // namespace rocerx::pipeline
