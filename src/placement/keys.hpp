// The wrapping number by which a sender orders its messages: the PSN, the immediate or a counter in the payload.
#pragma once

#include <algorithm>
#include <optional>

#include "kernels/streak.hpp"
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
        offset_ = source_ == Placement::counter ? field.offset : -int{wire::immediate_size};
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
        const std::uint8_t* at = packet.payload + offset_;
        return wrap((big_endian_ ? wire::load64(at) : wire::load_le<std::uint64_t>(at)) >> shift_);
    }

    /// For a key that is no PSN: how a streak finds it, from `first` on.
    kernels::Count count_from(Key first, std::size_t payload_offset) const noexcept {
        return {wrap(~Key{0}) << shift_, first << shift_, Key{1} << shift_, std::uint16_t(payload_offset + offset_),
                big_endian_};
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
    std::int32_t offset_ = 0;  ///< from the payload
    std::int64_t stride_ = 1;
};

}  // namespace rocerx::placement
