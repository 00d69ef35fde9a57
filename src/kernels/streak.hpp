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
    std::uint32_t stripped_tag = 0;
};

/// Where a packet's parts lie in its frame.
struct Offsets {
    std::size_t ip, bth, icrc;
    std::size_t payload, payload_size;  ///< the bytes to copy
};

/// How a kernel cuts the bytes that an ICRC covers into lines, and the constants that it needs for those.
struct Cut {
    std::size_t begin;  ///< of the first line, a little before the IP header
    std::size_t last;   ///< the offset from there of the last line, which may be partial
    const std::uint8_t *first_masks, *last_mask;
    const std::uint64_t *advance, *finish;
};

/// All that follows from Offsets. A kernel reads it for each frame, which costs less than to keep it in registers.
struct Shape {
    Cut cut;
    std::size_t payload, payload_size;
    std::size_t shared;  ///< up to this offset, there is both a line to fold and a line to stream
    std::uint16_t psn, icrc, ahead;
};

/// A packet's ICRC, under a number that says whose it is.
struct Fingerprint {
    std::uint32_t number, icrc;
};

/// The first, the middle or the last packets of each message, or its only one.
struct Part {
    const Pattern* pattern = nullptr;  ///< of frames of 64 bytes or more
    Shape shape{};
    Fingerprint* ring = nullptr;  ///< gets each packet's, at the bits of its number that `ring_mask` has
    std::uint32_t ring_mask = 0;
    std::uint32_t bias = 0, bias_step = 0;  ///< a packet's number is its PSN plus a bias, which steps with each message
    std::uint32_t packets = 0;
    bool counted = false;  ///< its packets have the streak's Count
    Part* next = nullptr;
};

/// Bits, within eight bytes of a frame, that go up by the same step from one message to the next.
struct Count {
    std::uint64_t mask = 0, next = 0, step = 0;
    std::uint16_t offset = 0;  ///< in the frame
    bool big_endian = true;
};

/// The payloads go on from where the Carry ends. The PSN does not wrap on the way.
struct Streak : Carry {
    std::uint32_t psn = 0;       ///< of the next packet
    std::uint32_t turn = 0;      ///< the PSN at which `part` ends, or else the streak
    std::uint32_t limit = 0;     ///< the PSN at which the streak ends
    std::uint32_t psn_mask = 0;  ///< 0: any PSN will do, and `psn` only counts
    Part* part = nullptr;        ///< of the next packet; null: there is no streak

    // What the stream needs to know of the packets taken.
    std::chrono::nanoseconds frame_time{}, burst_time{};  ///< of the last
    std::uint32_t psn_words = 0;   ///< as they lie in memory, ORed, for the sake of the AckReq bit beside the PSN
    std::uint32_t first_icrc = 0;  ///< of the last message of several packets

    Count count;
    bool checks_icrc = true;
    Part parts[3];
};

}  // namespace rocerx::kernels
