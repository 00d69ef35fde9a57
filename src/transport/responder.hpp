// The sequence rules of an RC responder. Replies are values: the caller takes one after each burst.
#pragma once

#include <utility>

#include "wire/packet.hpp"

namespace rocerx::transport {

struct Acknowledgement {
    std::uint8_t syndrome;
    wire::Psn psn;
    std::uint32_t msn;
};

class Responder {
public:
    struct Ruling {
        std::optional<Drop> drop;  ///< empty: execute the packet
        bool restarted = false;    ///< it begins a new connection, so an open message will never end
    };

    explicit Responder(const StreamConfig& config) noexcept;

    wire::Psn expected() const noexcept { return expected_; }
    Ruling check(const wire::Packet& packet) noexcept;

    /// True if an ACK has just become due.
    [[gnu::always_inline]] bool executed(const wire::Packet& packet) noexcept {
        if (expected_ == origin_) [[unlikely]]
            origin_digest_ = digest(packet), ++laps_;
        return executed(1, packet.op.last, packet.ack_requested());
    }

    /// The same for up to room() packets at once.
    [[gnu::always_inline]] bool executed(std::uint32_t packets, std::uint32_t messages, bool ack_requested) noexcept {
        msn_ += messages;
        expected_ = expected_ + packets;
        if (ack_due_ || !ack_requested) [[likely]]
            return false;
        return ack_due_ = true;
    }
    std::uint32_t room() const noexcept { return (origin_ - expected_) & wire::Psn::mask; }

    /// The expected packet could not be executed.
    void refused(Drop reason) noexcept;

    void note_silence() noexcept { silent_ = true; }
    /// Too long for a retransmission to follow.
    void note_long_silence() noexcept { long_silent_ = true; }
    void forget() noexcept;

    bool has_reply() const noexcept { return ack_due_ || nak_; }
    /// Covers all that was executed so far.
    std::optional<Acknowledgement> take_reply() noexcept;

private:
    static std::uint64_t digest(const std::uint8_t* bth, const std::uint8_t* end) noexcept;
    static std::uint64_t digest(const wire::Packet& packet) noexcept {
        return digest(packet.bth, packet.payload + packet.payload_size);
    }
    bool is_strange(std::int32_t distance) const noexcept;
    bool is_restart(const wire::Packet& packet) const noexcept;
    void begin_at(const wire::Packet& packet) noexcept;
    Drop refuse_unexpected(wire::Psn psn) noexcept;

    wire::Psn expected_, origin_;  ///< origin: where the connection began
    std::uint32_t msn_ = 0;
    bool ack_due_ = false;
    std::optional<std::uint8_t> nak_;  ///< the syndrome with which to refuse the expected packet
    std::uint64_t origin_digest_ = 0;
    std::uint64_t laps_ = 0;             ///< of the PSN, begun
    std::optional<wire::Psn> stranger_;  ///< the last PSN that fitted nothing
    const StreamConfig& config_;
    bool started_ = false, silent_ = false, long_silent_ = false;
    bool nak_sent_ = false;  ///< one NAK for each gap
    bool failed_ = false;    ///< the last NAK put the sender's queue pair in its error state
    bool skipping_ = false;  ///< we joined in the middle of a message
};

}  // namespace rocerx::transport
