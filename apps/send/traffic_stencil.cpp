#include "traffic_stencil.hpp"

#include <algorithm>

namespace rocerx::send {

Stencil::Stencil(std::span<std::uint8_t> frame, Pattern pattern, const kernels::Kernel& kernel)
    : frame_size_(frame.size()), tables_(psn_bytes + key_bytes) {
    wire::Packet packet{};
    wire::parse({frame.data(), frame_size_}, 0, packet);
    std::copy_n(frame.begin(), std::min(frame.size(), headers_.size()), headers_.begin());
    psn_offset_ = packet.bth + wire::bth_size - sizeof psn_word_ - frame.data();
    psn_word_ = wire::load32(&frame[psn_offset_]) & ~wire::Psn::mask;
    payload_offset_ = packet.payload - frame.data();
    payload_size_ = packet.payload_size;

    const auto flip = [&](unsigned byte, std::uint8_t bits) {
        if (byte < psn_bytes)
            frame[psn_offset_ + psn_bytes - byte] ^= bits;
        else
            for (unsigned at = byte - psn_bytes; at < payload_size_; at += key_bytes)
                frame[payload_offset_ + at] ^= bits;
    };
    icrc_ = packet.icrc();
    for (unsigned byte = 0; byte < tables_.size(); ++byte) {
        Table& table = tables_[byte];
        for (unsigned bit = 1; bit < table.size(); bit *= 2) {
            flip(byte, bit);
            const std::uint32_t change = kernel.icrc(packet.covered()) ^ packet.icrc();
            flip(byte, bit);
            for (unsigned lower = 0; lower < bit; ++lower) table[bit + lower] = table[lower] ^ change;
        }
    }
    icrc_ ^= share(packet.psn(), pattern);
}

inline std::uint32_t Stencil::share(wire::Psn psn, Pattern pattern) const noexcept {
    std::uint32_t sum = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < psn_bytes; ++i) sum ^= tables_[i][psn.value() >> 8 * i & 0xff];
#pragma GCC unroll 8
    for (unsigned i = 0; i < key_bytes; ++i) sum ^= tables_[psn_bytes + i][pattern.key() >> 8 * i & 0xff];
    return sum;
}

std::uint32_t Stencil::stamp(std::uint8_t* out, wire::Psn psn, Pattern pattern) const noexcept {
    std::memcpy(out, headers_.data(), headers_.size());
    wire::store32(out + psn_offset_, psn_word_ | psn.value());
    pattern.fill({out + payload_offset_, payload_size_});
    wire::store32(out + payload_offset_ + payload_size_, 0);  // any pad
    wire::store_le(out + frame_size_ - wire::icrc_size, icrc_ ^ share(psn, pattern));
    return frame_size_;
}

}  // namespace rocerx::send
