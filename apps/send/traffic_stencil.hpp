// A fast way to the frames of a stream in which only the PSN and the pattern's key change.
#pragma once

#include <array>
#include <vector>

#include "traffic_pattern.hpp"
#include "wire/packet.hpp"

namespace rocerx::send {

/// A CRC is linear, so each bit that differs from a known frame changes the ICRC by a fixed value. Eleven lookups then
/// replace a pass over the payload.
class Stencil {
public:
    /// `frame` has kernels::slack on either side, and `pattern` as its whole payload.
    Stencil(std::span<std::uint8_t> frame, Pattern pattern, const kernels::Kernel& kernel);

    /// Writes the same frame with another PSN and pattern, and returns its size. `out` needs kernels::slack after it.
    std::uint32_t stamp(std::uint8_t* out, wire::Psn psn, Pattern pattern) const noexcept;

private:
    static constexpr unsigned psn_bytes = 3, key_bytes = 8;
    /// What each value of one byte adds to the ICRC.
    using Table = std::array<std::uint32_t, 256>;

    /// What a PSN and a key add to the ICRC.
    std::uint32_t share(wire::Psn psn, Pattern pattern) const noexcept;

    std::array<std::uint8_t, 96> headers_{};  ///< and what follows them, so that the copy has a fixed size
    std::uint32_t frame_size_, psn_offset_, payload_offset_, payload_size_;
    std::uint32_t psn_word_, icrc_;  ///< with a PSN and a key of 0
    std::vector<Table> tables_;      ///< for the bytes of the PSN and then of the key, least significant first
};

}  // namespace rocerx::send
