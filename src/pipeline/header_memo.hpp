// The headers of a packet that has been judged, and what parsing made of them. Most packets differ from an earlier
// one only in fields that no check reads, and then neither parsing nor the checks need to be repeated.
#pragma once

#include "kernels/streak.hpp"
#include "wire/packet.hpp"

namespace rocerx::pipeline {

class HeaderMemo : public kernels::Pattern {
public:
    HeaderMemo() noexcept { clear(); }

    bool empty() const noexcept { return frame_size == none; }
    void clear() noexcept { frame_size = none; }
    void remember(const wire::Frame& frame, const wire::Packet& packet) noexcept;

    /// It may overlook the end of a RETH, which Assembly checks for each packet.
    [[gnu::always_inline]] bool matches(const wire::Frame& frame) const noexcept {
        if (frame.size != frame_size || frame.stripped_tag != stripped_tag) return false;
        Lane differences{};
#pragma GCC unroll 5
        for (unsigned at = begin; at < end; at += sizeof(Lane))
            differences |= (lane(frame.data + at) ^ lane(headers + at)) & lane(mask + at);
        return (differences[0] | differences[1]) == 0;
    }

    /// For a frame that matches.
    [[gnu::always_inline]] wire::Packet packet(const wire::Frame& frame) const noexcept {
        const std::uint8_t* const data = frame.data;
        return {data + ip_, data + bth_, data + payload_, payload_size_, covered_size_, op_, tag_, ipv6_};
    }

    /// The packet that was remembered, but only its headers.
    wire::Packet model() const noexcept { return packet({headers}); }

    /// For a streak that leaves out the first `strip` bytes of each payload.
    kernels::Offsets offsets(std::size_t strip) const noexcept {
        return {ip_, bth_, std::size_t{ip_} + covered_size_, payload_ + strip, payload_size_ - strip};
    }

private:
    using Lane = std::uint64_t __attribute__((vector_size(16)));
    /// From the EtherType through the DETH, behind two tags and IPv6. Beyond a short frame's end lies its slack.
    static constexpr unsigned begin = 12, end = begin + 5 * sizeof(Lane);
    static constexpr std::uint32_t none = ~0U;

    static Lane lane(const std::uint8_t* at) noexcept { return wire::load_le<Lane>(at); }

    std::uint32_t payload_size_ = 0, covered_size_ = 0;
    std::uint16_t tag_ = 0;
    std::uint8_t ip_ = 0, bth_ = 0, payload_ = 0;
    bool ipv6_ = false;
    wire::OpcodeInfo op_;
};

}  // namespace rocerx::pipeline
