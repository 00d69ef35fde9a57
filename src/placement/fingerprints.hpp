// The ICRCs of recent packets, by key. They tell a duplicate from new data under a number that is used again.
#pragma once

#include <bit>
#include <vector>

#include "kernels/streak.hpp"
#include "placement/keys.hpp"

namespace rocerx::placement {

class Fingerprints {
public:
    enum class Match { unknown, same, different };

    explicit Fingerprints(std::uint32_t window) : mask_{std::bit_ceil(window + 2) - 1}, entries_(mask_ + 1) {
        entries_[0].number = 1;  // an unused entry has a number that does not belong there
    }

    void remember(Key key, std::uint32_t icrc) noexcept { entries_[number(key) & mask_] = {number(key), icrc}; }

    /// Has a streak remember the packets of a part, with `key` for the one that has `psn`.
    void lend(kernels::Part& part, Key key, std::uint32_t psn) noexcept {
        part.ring = entries_.data();
        part.ring_mask = mask_;
        part.bias = number(key) - psn;
    }

    Match compare(Key key, std::uint32_t icrc) const noexcept {
        const kernels::Fingerprint entry = entries_[number(key) & mask_];
        return entry.number != number(key) ? Match::unknown : entry.icrc == icrc ? Match::same : Match::different;
    }

    void prefetch(Key key) const noexcept { __builtin_prefetch(entries_.data() + (number(key) & mask_)); }
    bool knows(Key key) const noexcept { return compare(key, 0) != Match::unknown; }
    void clear() noexcept { salt_ += 0x9e3779b9; }

private:
    std::uint32_t number(Key key) const noexcept { return key + salt_; }

    std::uint32_t mask_, salt_ = 0;
    std::vector<kernels::Fingerprint> entries_;
};

}  // namespace rocerx::placement
