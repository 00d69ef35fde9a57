// Turns packets into fragments of messages: the operation, length and access rules that all transports share.
#pragma once

#include <utility>

#include "kernels/streak.hpp"
#include "placement/fragment.hpp"

namespace rocerx::transport {

class Assembly {
public:
    explicit Assembly(const StreamConfig& config) noexcept
        : transport_{config.transport},
          operation_{config.rkey ? wire::Operation::write : wire::Operation::send},
          exact_{config.layout() != Layout::packed},
          needs_immediate_{config.layout() == Layout::slots && config.placement == Placement::immediate},
          strip_{config.layout() == Layout::slots ? config.counter.strip : 0},
          mtu_{config.transport == Transport::ud ? wire::max_payload : config.path_mtu},
          rkey_{config.rkey.value_or(0)},
          length_{std::min<std::uint64_t>(exact_ ? config.message_size + strip_ : config.buffer_size, max_message)},
          region_start_{config.address},
          region_size_{config.buffer_size * config.buffers} {}

    std::uint32_t strip() const noexcept { return strip_; }
    bool is_open() const noexcept { return open_; }
    wire::Psn next_psn() const noexcept { return next_psn_; }
    bool continues(const wire::Packet& packet) const noexcept {
        return open_ && !packet.op.first && packet.psn() == next_psn_;
    }
    /// Whether the open message already has this packet.
    bool repeats(const wire::Packet& packet) const noexcept {
        const std::int64_t behind = next_psn_ - packet.psn();
        return open_ && behind > 0 && behind * mtu_ <= std::int64_t(received_) &&
               (!packet.op.first || packet.icrc() == first_icrc_);
    }

    /// For a packet that begins a message or continues the open one.
    std::optional<Drop> check(const wire::Packet& packet) const noexcept {
        const auto refused = check_shape(packet);
        return refused ? refused : check_progress(packet);
    }

    /// The rules that give the same answer for the same opcode and size.
    [[gnu::always_inline]] std::optional<Drop> check_shape(const wire::Packet& packet) const noexcept {
        const wire::OpcodeInfo op = packet.op;
        if (op.transport != transport_ || op.operation != operation_) [[unlikely]]
            return Drop::wrong_opcode;
        if (needs_immediate_ && op.last && !op.immediate) [[unlikely]]
            return Drop::wrong_opcode;
        const std::uint32_t size = packet.payload_size;
        const bool fits_mtu = op.last ? size <= mtu_ && (op.first || size > 0) : size == mtu_;
        if (!fits_mtu || (op.first && !op.reth && !fits(size, length_, op.last))) [[unlikely]]
            return Drop::wrong_length;
        return std::nullopt;
    }

    /// The others.
    [[gnu::always_inline]] std::optional<Drop> check_progress(const wire::Packet& packet) const noexcept {
        const wire::OpcodeInfo op = packet.op;
        if (!op.first && !fits(received_ + packet.payload_size, length_, op.last)) [[unlikely]]
            return Drop::wrong_length;
        if (!op.reth) return std::nullopt;
        const std::uint32_t size = packet.payload_size, length = packet.write_length();
        if (op.last ? size != length : size >= length) [[unlikely]]
            return Drop::wrong_length;
        // An empty WRITE touches no memory, so its key and address mean nothing.
        if (!may_write(packet) && length) [[unlikely]]
            return Drop::access_denied;
        return std::nullopt;
    }

    [[gnu::always_inline]] placement::Fragment fragment(const wire::Packet& packet, Time time) const noexcept {
        const bool last = packet.op.last;
        if (!packet.op.first)
            return {packet, packet.payload, packet.payload_size, received_ - strip_, address_, false, last, time};
        const std::uint64_t address = packet.op.reth ? packet.address() - region_start_ : 0;
        return {packet, packet.payload + strip_, packet.payload_size - strip_, 0, address, true, last, time};
    }

    /// Where in the region a WRITE packet claims to go; beyond it if that cannot be told.
    std::uint64_t claimed_address(const wire::Packet& packet) const noexcept {
        return packet.op.reth ? packet.address() - region_start_ : open_ ? address_ + received_ : region_size_;
    }

    [[gnu::always_inline]] void advance(const placement::Fragment& fragment) noexcept {
        open_ = !fragment.last;
        if (!open_) return;
        if (fragment.first) first_icrc_ = fragment.packet.icrc();
        if (fragment.packet.op.reth) length_ = fragment.packet.write_length(), address_ = fragment.address;
        received_ = strip_ + fragment.offset + fragment.size;
        next_psn_ = fragment.packet.psn() + 1;
    }

    /// How many packets the message has that `last` ends.
    std::uint32_t packets_up_to(const placement::Fragment& last) const noexcept {
        return last.first ? 1 : (last.offset + strip_) / mtu_ + 1;
    }
    /// How many bytes of middle packets the open message can take.
    std::uint64_t room() const noexcept { return length_ - received_ - 1; }

    /// Takes the next packets of a streak, and says what they amount to.
    placement::Stretch take_from_streak(std::uint32_t packets, const placement::Cycle& cycle,
                                        const kernels::Streak& streak) noexcept {
        const Time time = streak.frame_time.count() ? streak.frame_time : streak.burst_time;
        if (cycle.packets == 1)
            return {packets, packets, packets, 0, cycle.length, std::uint64_t{packets} * cycle.length, time};
        const auto placed = [&](std::uint64_t count) { return count ? count * mtu_ - strip_ : 0; };
        const std::uint32_t before = open_ ? std::uint32_t(received_) / mtu_ : 0;
        const std::uint32_t ended = (before + packets) / cycle.packets, after = (before + packets) % cycle.packets;
        const std::uint32_t begun = ended + (after > 0) - (before > 0);
        open_ = after > 0;
        received_ = std::uint64_t{after} * mtu_;
        next_psn_ = wire::Psn{streak.psn};
        address_ += begun * length_;
        if (begun) first_icrc_ = streak.first_icrc;
        const std::uint32_t last_size =
            after ? placed(after) - placed(after - 1) : cycle.length - placed(cycle.packets - 1);
        const std::uint64_t bytes = std::uint64_t{ended} * cycle.length + placed(after) - placed(before);
        return {packets, begun, ended, after, last_size, bytes, time};
    }

    void abandon() noexcept { open_ = false; }

private:
    static constexpr std::uint64_t max_message = std::uint64_t{1} << 31;

    bool fits(std::uint64_t so_far, std::uint64_t length, bool last) const noexcept {
        return last ? so_far == length || (!exact_ && so_far < length) : so_far < length;
    }

    [[gnu::always_inline]] bool may_write(const wire::Packet& packet) const noexcept {
        const std::uint64_t offset = packet.address() - region_start_;
        return packet.rkey() == rkey_ && offset < region_size_ && packet.write_length() <= region_size_ - offset;
    }

    Transport transport_;
    wire::Operation operation_;
    bool exact_, needs_immediate_, open_ = false;
    std::uint32_t strip_, mtu_, rkey_;
    std::uint64_t length_;  ///< of every message or the open WRITE; if not `exact_`, the most
    wire::Psn next_psn_;
    std::uint32_t first_icrc_ = 0;
    std::uint64_t received_ = 0, address_ = 0;
    std::uint64_t region_start_, region_size_;
};

}  // namespace rocerx::transport
