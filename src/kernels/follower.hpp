// Takes the frames of a streak: checks their headers and numbers, and runs the one pass over each.
//
// The rule on linkage in line.hpp holds here too.
#pragma once

#include "kernels/folding.hpp"
#include "kernels/streak.hpp"

namespace rocerx::kernels {

/// For the streaks of one shape, with what follows from that in registers.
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
        return load<std::uint64_t>(&streak.shape) == shape_;
    }

    /// For a streak that has room. False if the frame is not its next. `later` is a frame to prefetch meanwhile.
    [[gnu::always_inline]] bool take(Streak& streak, const Frame& frame, const std::uint8_t* later) const {
        const std::uint8_t* const data = frame.data;
        if (!looks_like(*streak.pattern, frame)) [[unlikely]]
            return false;
        const std::uint32_t psn_word = __builtin_bswap32(load<std::uint32_t>(data + psn_));
        if ((psn_word ^ (streak.psn_base + streak.next)) & streak.psn_mask || !counts_on(streak, data)) [[unlikely]]
            return false;

        const std::uint32_t icrc = one_pass(checksum_, data + ip_, streak.end, data + payload_, size_, streak, later);
        const auto sent = load<std::uint32_t>(data + icrc_);
        if (icrc != sent && streak.checks_icrc) [[unlikely]] {
            streak.limit = streak.next;  // the Carry has moved on
            return false;
        }
        const std::uint64_t number = streak.next++;
        streak.psn_words |= psn_word;
        streak.ring[number & streak.ring_mask] = {std::uint32_t(number), sent};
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

    [[gnu::always_inline]] static bool counts_on(const Streak& streak, const std::uint8_t* data) {
        const Count& count = streak.count;
        if (!count.mask) [[likely]]
            return true;
        const auto bytes = load<std::uint64_t>(data + count.offset);
        const std::uint64_t found = count.big_endian ? __builtin_bswap64(bytes) : bytes;
        return ((found ^ (count.base + count.step * streak.next)) & count.mask) == 0;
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
        return {name, Folding<Isa>::icrc, Folding<Isa>::copy, Folding<Isa>::icrc_and_copy, follow, follow_many};
    }

private:
    [[gnu::always_inline]] static const std::uint8_t* later(const Frame* frame, const Frame* last) {
        return (frame < last ? frame + 1 : frame)->data;
    }

    [[gnu::always_inline]] static void note_time(Streak& streak, const Frame& frame, std::chrono::nanoseconds now) {
        streak.frame_time = frame.time;
        streak.burst_time = now;
    }

    static std::size_t follow(Streak& streak, const Frame* frames, std::size_t count, std::chrono::nanoseconds now) {
        const std::size_t room = streak.limit - streak.next;
        if (room == 0 || count == 0) return 0;
        const Follower<Isa> follower{streak.shape};
        const Frame *frame = frames, *const end = frames + (count < room ? count : room);
        while (frame != end && follower.take(streak, *frame, later(frame, frames + count - 1))) ++frame;
        if (frame != frames) note_time(streak, frame[-1], now);
        return frame - frames;
    }

    static std::size_t follow_many(Streak* const* streaks, const Frame* frames, std::size_t count,
                                   std::chrono::nanoseconds now) {
        const Frame *frame = frames, *const end = frames + count;
        while (frame != end && (*streaks)->next != (*streaks)->limit) {
            const Follower<Isa> follower{(*streaks)->shape};
            for (; frame != end && follower.serves(**streaks); ++frame, ++streaks) {
                prefetch(*streaks[streaks_ahead], *streaks[1]);
                Streak& streak = **streaks;
                if (streak.next == streak.limit || !follower.take(streak, *frame, later(frame, end - 1))) [[unlikely]]
                    return frame - frames;
                note_time(streak, *frame, now);
            }
        }
        return frame - frames;
    }

    // Among many streaks, each has left the first-level cache by its next frame: first itself, then what it points to.
    [[gnu::always_inline]] static void prefetch(const Streak& far, const Streak& near) {
        const auto fetch = [](std::uintptr_t address, std::size_t size) {
#pragma GCC unroll 4
            for (std::size_t at = 0; at < size; at += line_size)
                __builtin_prefetch(reinterpret_cast<const void*>(address + at));  // NOLINT(performance-no-int-to-ptr)
        };
        const auto address = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
        fetch(address(&far), sizeof far);
        fetch(address(near.pattern), sizeof(Pattern));
        fetch(address(near.ring) + (near.next & near.ring_mask) * sizeof(Fingerprint), 1);
    }
};

}  // namespace rocerx::kernels
