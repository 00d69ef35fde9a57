// Takes the frames of a streak: checks their headers and numbers, and runs the one pass over each.
//
// The rule on linkage in line.hpp holds here too.
#pragma once

#include "kernels/folding.hpp"
#include "kernels/streak.hpp"

namespace rocerx::kernels {

template <typename Isa>
class Follower {
public:
    static consteval Kernel kernel(std::string_view name) {
        return {.name = name,
                .icrc = Folding<Isa>::icrc,
                .copy = Folding<Isa>::copy,
                .icrc_and_copy = Folding<Isa>::icrc_and_copy,
                .follow = follow<false>,
                .follow_many = follow<true>,
                .prepare = prepare};
    }

private:
    using Bytes = Line<Isa>;

    // Frames are taken to begin a cache line, as an mbuf's do. Others are only slower.
    static void prepare(Shape& shape, const Offsets& offsets) {
        constexpr std::size_t ipv4_and_udp = 28, psn_in_bth = 8;
        shape.cut = Checksum<Isa>::cut(offsets.ip, offsets.icrc - offsets.ip, offsets.bth - offsets.ip != ipv4_and_udp);
        shape.payload = offsets.payload;
        shape.payload_size = offsets.payload_size;
        shape.shared = Folding<Isa>::shared(shape.cut, offsets.payload_size);
        shape.psn = offsets.bth + psn_in_bth;
        shape.icrc = offsets.icrc;
        shape.ahead = frames_ahead(offsets.icrc);
    }

    template <bool many>
    [[gnu::flatten]] static std::size_t follow(Streak* const* streaks, const Frame* frames, std::size_t count,
                                               std::chrono::nanoseconds now) {
        const Frame *frame = frames, *const end = frames + count;
        Streak* streak = *streaks;
        for (; frame != end; ++frame) {
            if constexpr (many) streak = *streaks++, prefetch(*streaks[streaks_ahead - 1], *streaks[0]);
            if (streak->psn == streak->turn || !take(*streak, frame, end - 1)) [[unlikely]]
                break;
            if (streak->psn == streak->turn) [[unlikely]]
                turn(*streak);
            if constexpr (many) note_time(*streak, *frame, now);
        }
        if (!many && frame != frames) note_time(*streak, frame[-1], now);
        return frame - frames;
    }

    /// False if the frame is not the streak's next.
    [[gnu::always_inline]] static bool take(Streak& streak, const Frame* frame, const Frame* last) {
        const Part& part = *streak.part;
        const Shape& shape = part.shape;
        const std::uint8_t* const data = frame->data;
        if (!looks_like(*part.pattern, *frame)) [[unlikely]]
            return false;
        const auto psn_word = [&] { return load<std::uint32_t>(data + shape.psn); };
        if ((__builtin_bswap32(psn_word()) ^ streak.psn) & streak.psn_mask ||
            (part.counted && !counts_on(streak.count, data))) [[unlikely]]
            return false;

        const Frame* const later = last - frame > shape.ahead ? frame + shape.ahead : last;
        const std::uint32_t icrc = Folding<Isa>::one_pass(
            data, shape.cut, shape.shared, streak.end, data + shape.payload, shape.payload_size, streak, later->data);
        const auto sent = load<std::uint32_t>(data + shape.icrc);
        if (icrc != sent && streak.checks_icrc) [[unlikely]] {
            streak.turn = streak.limit = streak.psn;  // the Carry has moved on
            return false;
        }
        const std::uint32_t number = streak.psn++ + part.bias;
        streak.psn_words |= psn_word();
        part.ring[number & part.ring_mask] = {number, sent};
        return true;
    }

    template <typename Word>
    [[gnu::always_inline]] static Word load(const void* at) {
        Word word;
        __builtin_memcpy(&word, at, sizeof word);
        return word;
    }

    [[gnu::always_inline]] static bool looks_like(const Pattern& pattern, const Frame& frame) {
        if (frame.size != pattern.frame_size || frame.stripped_tag != pattern.stripped_tag) return false;
        const auto differences = [&](std::size_t at) {
            return (Bytes::load(frame.data + at) ^ Bytes::load(pattern.headers + at)) & Bytes::load(pattern.mask + at);
        };
        static_assert(Pattern::size == 2 * line_size);
        return (differences(0) | differences(line_size)).is_zero();
    }

    [[gnu::always_inline]] static bool counts_on(Count& count, const std::uint8_t* data) {
        const auto bytes = load<std::uint64_t>(data + count.offset);
        if (((count.big_endian ? __builtin_bswap64(bytes) : bytes) ^ count.next) & count.mask) return false;
        count.next += count.step;
        return true;
    }

    [[gnu::always_inline]] static void note_time(Streak& streak, const Frame& frame, std::chrono::nanoseconds now) {
        streak.frame_time = frame.time;
        streak.burst_time = now;
    }

    [[gnu::always_inline]] static void turn(Streak& streak) {
        Part& done = *streak.part;
        if (&done == streak.parts) streak.first_icrc = done.ring[(streak.psn - 1 + done.bias) & done.ring_mask].icrc;
        done.bias += done.bias_step;
        streak.part = done.next;
        const std::uint32_t left = streak.limit - streak.psn;
        streak.turn = streak.psn + (done.next->packets < left ? done.next->packets : left);
    }

    // Among many streaks, each has left the first-level cache by its next frame: first itself, then what it points to.
    [[gnu::always_inline]] static void prefetch(const Streak& far, const Streak& near) {
        const auto fetch = [](std::uintptr_t address, std::size_t size) {
#pragma GCC unroll 4
            for (std::size_t at = 0; at < size; at += line_size)
                __builtin_prefetch(reinterpret_cast<const void*>(address + at));  // NOLINT(performance-no-int-to-ptr)
        };
        const auto address = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
        fetch(address(&far), 5 * line_size);
        const Part& part = near.parts[0];
        fetch(address(part.pattern), sizeof(Pattern));
        fetch(address(part.ring) + ((near.psn + part.bias) & part.ring_mask) * sizeof(Fingerprint), 1);
    }
};

}  // namespace rocerx::kernels
