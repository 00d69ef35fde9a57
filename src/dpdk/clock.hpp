// The time of day for the price of a TSC read.
#pragma once

#include <algorithm>
#include <chrono>
#include <rocerx/buffer.hpp>

#include "dpdk/compat.hpp"

namespace rocerx::dpdk {

/// Follows the monotonic clock from the time of day at which it was made, so it never goes back, and NTP's slewing
/// carries over while a step of the system clock does not. One thread at a time.
class Clock {
public:
    Time now() noexcept {
        std::uint64_t ticks = rte_rdtsc() - anchor_ticks_;
        // DPDK's TSC frequency can be 0.3% off, so it is trusted for only a millisecond.
        if (ticks > ticks_per_millisecond_) [[unlikely]] {
            anchor_ = monotonic() + offset_;
            anchor_ticks_ = rte_rdtsc();
            ticks = 0;
        }
        return last_ = std::max(last_, anchor_ + Time{ticks * nanoseconds_per_tick_ >> fraction_bits});
    }

private:
    static constexpr unsigned fraction_bits = 32;
    static Time monotonic() noexcept { return std::chrono::steady_clock::now().time_since_epoch(); }

    std::uint64_t ticks_per_millisecond_ = rte_get_tsc_hz() / 1000;
    std::uint64_t nanoseconds_per_tick_ = (std::uint64_t{1'000'000} << fraction_bits) / ticks_per_millisecond_;
    Time offset_ = std::chrono::system_clock::now().time_since_epoch() - monotonic();
    std::uint64_t anchor_ticks_ = 0;
    Time anchor_{}, last_{};
};

}  // namespace rocerx::dpdk
