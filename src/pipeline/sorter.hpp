// Undoes reordering within a burst, so that most of its packets can still go in streaks.
#pragma once

#include <array>

#include "pipeline/stream.hpp"

namespace rocerx::pipeline {

class Sorter {
public:
    /// The same frames, with as many of the first ones in order as, if intact, would only fill free slots. A burst is
    /// only looked at while its stream sees much reordering. Valid until the next call.
    std::span<const wire::Frame> sort(std::span<const wire::Frame> burst, Stream& stream) noexcept {
        constexpr std::size_t shortest = 32, one_in = 8;
        const std::size_t disorder = stream.take_disorder() + std::exchange(moved_, 0);
        // A buffer's `last_time` is that of the packet that it took last.
        const bool worth_it = burst.size() >= shortest && disorder * one_in >= burst.size() && !burst[0].time.count();
        return worth_it ? sort_now(burst, stream) : burst;
    }

private:
    /// How many positions are told apart, and how many of those lie before the stream's newest.
    static constexpr std::size_t range = 2 * max_burst, behind = max_burst / 2;

    std::span<const wire::Frame> sort_now(std::span<const wire::Frame> burst, Stream& stream) noexcept;

    std::size_t moved_ = 0;
    std::array<std::uint16_t, range> indices_{};  ///< in the burst, by position
    std::array<wire::Frame, max_burst> sorted_{};
};

}  // namespace rocerx::pipeline
