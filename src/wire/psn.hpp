#pragma once

#include <cstdint>

namespace rocerx::wire {

/// A 24-bit packet sequence number, which wraps.
class Psn {
public:
    static constexpr std::uint32_t mask = 0xffffff;

    constexpr Psn() = default;
    constexpr explicit Psn(std::uint64_t value) noexcept : value_{static_cast<std::uint32_t>(value & mask)} {}

    constexpr std::uint32_t value() const noexcept { return value_; }
    constexpr Psn operator+(std::int64_t steps) const noexcept { return Psn(value_ + steps); }
    /// The shorter way round from `other` to this one: -2^23 to 2^23 - 1.
    constexpr std::int32_t operator-(Psn other) const noexcept {
        return static_cast<std::int32_t>((value_ - other.value_) << 8) >> 8;
    }
    constexpr bool operator==(const Psn&) const = default;

private:
    std::uint32_t value_ = 0;
};

}  // namespace rocerx::wire
