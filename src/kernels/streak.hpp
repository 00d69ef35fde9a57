// A stream's packets mostly come in order, alike but for their numbers, and go back to back. A kernel follows such a
// streak by itself, and the stream writes down many packets at once.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/kernel.hpp"

namespace rocerx::kernels {

/// What the frames of one kind have in common.
struct Pattern {
    static constexpr std::size_t size = 128;

    alignas(64) std::uint8_t headers[size]{};  ///< from the frame's first byte
    const std::uint8_t* mask = nullptr;        ///< `size` bytes, with ones where a frame must equal `headers`
    std::uint32_t frame_size = 0;
    std::uint16_t stripped_tag = 0;
};

/// Where a packet's parts lie in its frame.
struct alignas(8) Shape {
    std::uint8_t ip = 0, bth = 0;
    std::uint16_t covered_size = 0;
    std::uint16_t payload = 0, payload_size = 0;  ///< the bytes to copy
};

/// Bits, within eight bytes of each frame, that equal those of `base + step * number`.
struct Count {
    std::uint64_t mask = 0;  ///< 0: there are none
    std::uint64_t base = 0, step = 0;
    std::uint16_t offset = 0;  ///< in the frame
    bool big_endian = true;
};

/// A packet's ICRC, under a number that says whose it is.
struct Fingerprint {
    std::uint32_t number, icrc;
};

/// Its frames are numbered on from wherever the stream likes. Their payloads go on from where the Carry ends.
struct Streak : Carry {
    std::uint64_t next = 0, limit = 0;                    ///< the next frame's number, and the first that is not taken
    std::chrono::nanoseconds frame_time{}, burst_time{};  ///< of the last frame taken
    Shape shape;
    const Pattern* pattern = nullptr;  ///< of frames of 64 bytes or more
    Fingerprint* ring = nullptr;       ///< gets each frame's, at the bits of its number that `ring_mask` has
    std::uint32_t ring_mask = 0;
    std::uint32_t psn_base = 0, psn_mask = 0;  ///< like a Count with a step of 1
    std::uint32_t psn_words = 0;               ///< of the frames so far, ORed together for the sake of the AckReq bit
    bool checks_icrc = true;
    Count count;
};

}  // namespace rocerx::kernels
