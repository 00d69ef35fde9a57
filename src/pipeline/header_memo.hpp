// The headers of a packet that passed every check, and what parsing made of them. Most packets differ from an earlier
// one only in fields that no check reads, and then neither parsing nor those checks need to be repeated.
#pragma once

#include "wire/packet.hpp"

namespace rocerx::pipeline {

class alignas(16) HeaderMemo {
public:
    bool empty() const noexcept { return frame_size_ == none; }
    void clear() noexcept { frame_size_ = none; }
    void remember(const wire::Frame& frame, const wire::Packet& packet) noexcept;

    [[gnu::always_inline]] bool matches(const wire::Frame& frame) const noexcept {
        if (frame.size != frame_size_ || frame.stripped_tag != stripped_tag_) return false;
        Lane differences{};
#pragma GCC unroll 5
        for (unsigned i = 0; i < lanes; ++i)
            differences |= (wire::load_le<Lane>(frame.data + begin + i * sizeof(Lane)) ^ bytes_[i]) & mask_[i];
        return (differences[0] | differences[1]) == 0;
    }

    /// For a frame that matches.
    [[gnu::always_inline]] wire::Packet packet(const wire::Frame& frame) const noexcept {
        return {
            frame.data + ip_, frame.data + bth_, frame.data + payload_, payload_size_, covered_size_, op_, tag_, ipv6_};
    }

private:
    using Lane = std::uint64_t __attribute__((vector_size(16)));
    /// From the EtherType through the DETH, behind two tags and IPv6. Beyond a short frame's end lies its slack.
    static constexpr unsigned begin = 12, lanes = 5;
    static constexpr std::uint32_t none = ~0U;

    std::uint32_t frame_size_ = none;
    std::uint16_t stripped_tag_ = 0, tag_ = 0, payload_size_ = 0, covered_size_ = 0;
    std::uint8_t ip_ = 0, bth_ = 0, payload_ = 0;
    bool ipv6_ = false;
    wire::OpcodeInfo op_;
    Lane bytes_[lanes]{}, mask_[lanes]{};
};

}  // namespace rocerx::pipeline
