// Takes the frames of a streak: checks their headers and numbers, and runs the one pass over each.
//
// The rule on linkage in line.hpp holds here too.
#pragma once

#include "kernels/folding.hpp"
#include "kernels/streak.hpp"

namespace rocerx::kernels {

/// For the packets of one shape, with what follows from that in registers.
template <typename Isa>
class Follower {
public:
    [[gnu::always_inline]] explicit Follower(const Shape& shape)
        : checksum_{shape.covered_size, shape.bth - shape.ip != ipv4_and_udp, shape.ip},
          shape_{load<std::uint64_t>(&shape)},
          ip_{shape.ip},
          psn_{shape.bth + 8U},
          payload_{shape.payload},
          size_{shape.payload_size},
          icrc_{ip_ + shape.covered_size} {}

    [[gnu::always_inline]] bool serves(const Streak& streak) const {
        return load<std::uint64_t>(&streak.part->shape) == shape_;
    }

    /// For a streak that has room. False if the frame is not its next. `later` is a frame to prefetch meanwhile.
    [[gnu::always_inline]] bool take(Streak& streak, const Frame& frame, const std::uint8_t* later) const {
        const std::uint8_t* const data = frame.data;
        const Part& part = *streak.part;
        if (!looks_like(*part.pattern, frame)) [[unlikely]]
            return false;
        const std::uint32_t psn_word = __builtin_bswap32(load<std::uint32_t>(data + psn_));
        if ((psn_word ^ streak.psn) & streak.psn_mask || (part.counted && !counts_on(streak.count, data))) [[unlikely]]
            return false;

        const std::uint32_t icrc = one_pass(checksum_, data + ip_, streak.end, data + payload_, size_, streak, later);
        const auto sent = load<std::uint32_t>(data + icrc_);
        if (icrc != sent && streak.checks_icrc) [[unlikely]] {
            streak.turn = streak.limit = streak.psn;  // the Carry has moved on
            return false;
        }
        const std::uint32_t number = streak.psn++ + part.bias;
        streak.psn_words |= psn_word;
        part.ring[number & part.ring_mask] = {number, sent};
        return true;
    }

private:
    using Bytes = Line<Isa>;
    static constexpr int ipv4_and_udp = 28;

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

    const Checksum<Isa> checksum_;
    const std::uint64_t shape_;
    const std::size_t ip_, psn_, payload_, size_, icrc_;
};

/// The functions of a Kernel.
template <typename Isa>
class Following {
public:
    static consteval Kernel kernel(std::string_view name) {
        return {name, Folding<Isa>::icrc, Folding<Isa>::copy, Folding<Isa>::icrc_and_copy, follow<false>, follow<true>};
    }

private:
    template <bool many>
    [[gnu::flatten]] static std::size_t follow(Streak* const* streaks, const Frame* frames, std::size_t count,
                                               std::chrono::nanoseconds now) {
        const Frame *frame = frames, *const end = frames + count;
        Streak* streak = *streaks;
        for (bool going = true; going && frame != end && streak->psn != streak->turn;) {
            const Follower<Isa> follower{streak->part->shape};
            const std::ptrdiff_t ahead = frames_ahead(streak->part->shape.covered_size);
            while ((going = follower.take(*streak, *frame, (end - frame > ahead ? frame + ahead : end - 1)->data))) {
                Streak& taker = *streak;
                if constexpr (many) note_time(taker, *frame, now), streak = *++streaks;
                if constexpr (many) prefetch(*streaks[streaks_ahead - 1], *streaks[1]);
                ++frame;
                if (taker.psn == taker.turn) {
                    turn(taker);
                    break;
                }
                if (frame == end || (many && (streak->psn == streak->turn || !follower.serves(*streak)))) break;
            }
        }
        if (!many && frame != frames) note_time(*streak, frame[-1], now);
        return frame - frames;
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
        fetch(address(&far), 3 * line_size);
        const Part& part = near.parts[0];
        fetch(address(part.pattern), sizeof(Pattern));
        fetch(address(part.ring) + ((near.psn + part.bias) & part.ring_mask) * sizeof(Fingerprint), 1);
    }
};

}  // namespace rocerx::kernels
