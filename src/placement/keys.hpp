// The wrapping number by which a sender orders its messages: the PSN, the immediate or a counter in the payload.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "wire/packet.hpp"

namespace rocerx::placement {

using Key = std::uint64_t;

/// In PSNs. A longer step may as well be a sender that was reset to some other one.
inline constexpr std::int32_t credible_loss = 1 << 20;

/// How many packets a message of a stream with slots takes.
inline std::int64_t packets_per_message(const StreamConfig& config) noexcept {
    if (config.transport == Transport::ud) return 1;
    return std::max<std::int64_t>(1, (config.message_size + config.counter.strip - 1) / config.path_mtu + 1);
}

class Keys {
public:
    explicit Keys(const StreamConfig& config) noexcept
        : source_{config.layout() == Layout::slots ? config.placement : Placement::psn} {
        if (source_ == Placement::psn) {
            if (config.layout() == Layout::slots) stride_ = packets_per_message(config);
            return;
        }
        const CounterField& field = config.counter;
        const unsigned width = source_ == Placement::counter ? field.width : wire::immediate_size;
        big_endian_ = field.big_endian || source_ == Placement::immediate;
        offset_ = field.offset;
        shift_ = field.shift + (big_endian_ ? 64 - 8 * width : 0);
        unused_bits_ = 64 - field.bits.value_or(8 * width - field.shift);
    }

    bool are_psns() const noexcept { return source_ == Placement::psn; }
    unsigned bits() const noexcept { return 64 - unused_bits_; }
    /// What the key advances by from one message to the next.
    std::int64_t stride() const noexcept { return stride_; }

    /// The load may reach beyond the field, into the frame's slack.
    Key of(const wire::Packet& packet) const noexcept {
        if (source_ == Placement::psn) [[likely]]
            return packet.psn().value();
        const std::uint8_t* at = packet.payload + (source_ == Placement::counter ? offset_ : -4L);
        return wrap((big_endian_ ? wire::load64(at) : wire::load_le<std::uint64_t>(at)) >> shift_);
    }

    Key wrap(Key key) const noexcept { return key << unused_bits_ >> unused_bits_; }

    /// The shorter way round from `from` to `to`.
    std::int64_t distance(Key from, Key to) const noexcept {
        return static_cast<std::int64_t>((to - from) << unused_bits_) >> unused_bits_;
    }

    /// A distance in messages; empty if it ends within one.
    std::optional<std::int64_t> messages(std::int64_t distance) const noexcept {
        if (stride_ == 1) [[likely]]
            return distance;
        if (distance == 0) return 0;
        return distance % stride_ ? std::nullopt : std::optional{distance / stride_};
    }

private:
    Placement source_;
    bool big_endian_ = true;
    std::uint8_t shift_ = 0, unused_bits_ = 40;
    std::uint32_t offset_ = 0;
    std::int64_t stride_ = 1;
};

/// The ICRCs of recent packets, by key. They tell a duplicate from new data under a number that is used again.
class Fingerprints {
public:
    enum class Match { unknown, same, different };

    explicit Fingerprints(std::uint32_t window) : mask_{std::bit_ceil(window + 2) - 1}, entries_(mask_ + 1) {}

    void remember(Key key, std::uint32_t icrc) noexcept { entries_[key & mask_] = {tag(key), icrc}; }

    Match compare(Key key, std::uint32_t icrc) const noexcept {
        const Entry entry = entries_[key & mask_];
        return entry.tag != tag(key) ? Match::unknown : entry.icrc == icrc ? Match::same : Match::different;
    }

    void prefetch(Key key) const noexcept { __builtin_prefetch(entries_.data() + (key & mask_)); }
    bool knows(Key key) const noexcept { return compare(key, 0) != Match::unknown; }
    void clear() noexcept { salt_ += 0x9e3779b8; }

private:
    struct Entry {
        std::uint32_t tag, icrc;
    };
    // Never 0, which marks an unused entry; the index already holds the lowest bit.
    std::uint32_t tag(Key key) const noexcept { return (key ^ salt_) | 1; }

    std::uint32_t mask_, salt_ = 0;
    std::vector<Entry> entries_;
};

}  // namespace rocerx::placement
