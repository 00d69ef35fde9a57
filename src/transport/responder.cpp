#include "transport/responder.hpp"

#include <functional>
#include <string_view>

namespace rocerx::transport {
namespace {

/// More packets than any sender has in flight: a PSN further off belongs to another connection.
bool is_far(std::int32_t distance) { return std::abs(distance) > 1 << 16; }

}  // namespace

Responder::Responder(const StreamConfig& config) noexcept : config_{config} { forget(); }

void Responder::forget() noexcept {
    expected_ = origin_ = wire::Psn{config_.first_psn.value_or(0)};
    laps_ = msn_ = 0;
    stranger_.reset();
    started_ = nak_sent_ = failed_ = skipping_ = false;
}

// Not the ICRC: a packet that is sent again may differ in its IP identification and AckReq.
std::uint64_t Responder::digest(const std::uint8_t* bth, const std::uint8_t* end) noexcept {
    const auto* begin = reinterpret_cast<const char*>(bth + wire::bth_size);
    return std::hash<std::string_view>{}({begin, reinterpret_cast<const char*>(end)});
}

// Whether a PSN so far from the expected one cannot be this connection going on.
bool Responder::is_strange(std::int32_t distance) const noexcept {
    constexpr std::int32_t most_lost_twice = 256;
    const bool before_origin = laps_ == 1 && expected_ - origin_ >= 0 && distance < origin_ - expected_;
    return is_far(distance) || (failed_ && distance > 0) || (silent_ && (distance > most_lost_twice || before_origin));
}

// Acknowledging a new connection's packets as duplicates would lose them, and taking a duplicate for new would deliver
// it twice. So a restart needs evidence.
bool Responder::is_restart(const wire::Packet& packet) const noexcept {
    if (!started_) return !config_.first_psn;
    const std::int32_t distance = packet.psn() - expected_;
    if (distance == 0 || !packet.op.first) return false;
    const bool far = is_far(distance);
    if (packet.psn() == origin_ && (far || (distance < 0 && (failed_ || digest(packet) != origin_digest_))))
        return true;
    if (long_silent_ && distance < 0 && (packet.psn() == origin_ || !config_.first_psn)) return true;
    if (!is_strange(distance)) return false;
    // A sender that gets no answer goes back to its oldest unacknowledged packet, so joining there loses nothing.
    const bool went_back = stranger_ && packet.psn() - *stranger_ <= 0 && !is_far(packet.psn() - *stranger_);
    return went_back || (silent_ && (far ? !config_.first_psn : failed_));
}

void Responder::begin_at(const wire::Packet& packet) noexcept {
    const bool carries_on = failed_ && packet.psn() != origin_ && !is_far(packet.psn() - expected_);
    if (!carries_on) laps_ = msn_ = 0;
    if (!carries_on && !config_.first_psn) origin_ = packet.psn();
    expected_ = packet.psn();
    skipping_ = !packet.op.first;
    ack_due_ = false;
}

Responder::Ruling Responder::check(const wire::Packet& packet) noexcept {
    const bool restarted = is_restart(packet);
    if (restarted) begin_at(packet);
    long_silent_ = false;
    if (packet.psn() != expected_) return {refuse_unexpected(packet.psn())};
    started_ = true;
    // A NAK that the same burst has overtaken still owes the acknowledgement that it implied.
    ack_due_ |= std::exchange(nak_, std::nullopt) && !restarted;
    silent_ = nak_sent_ = failed_ = false;
    stranger_.reset();
    skipping_ &= !packet.op.first;
    if (!skipping_) return {std::nullopt, restarted};
    executed(packet);
    return {Drop::incomplete_message};
}

Drop Responder::refuse_unexpected(wire::Psn psn) noexcept {
    const std::int32_t distance = psn - expected_;
    stranger_ = is_strange(distance) ? std::optional{psn} : std::nullopt;
    if (distance > 0) {
        if (!std::exchange(nak_sent_, true)) nak_ = wire::syndrome::sequence_error;
        return Drop::out_of_sequence;
    }
    if (stranger_ || !started_) return Drop::out_of_sequence;
    ack_due_ = true;
    return Drop::duplicate;
}

void Responder::refused(Drop reason) noexcept {
    namespace syndrome = wire::syndrome;
    nak_sent_ = true;
    failed_ = reason != Drop::no_buffer;
    const std::uint8_t fatal = reason == Drop::access_denied ? syndrome::access_error : syndrome::invalid_request;
    nak_ = failed_ ? fatal : syndrome::rnr | config_.rnr_timer;
}

// A NAK acknowledges everything before the packet that it names.
std::optional<Acknowledgement> Responder::take_reply() noexcept {
    const bool ack = std::exchange(ack_due_, false);
    const std::uint32_t msn = msn_ & wire::Psn::mask;
    if (const auto nak = std::exchange(nak_, std::nullopt)) return Acknowledgement{*nak, expected_, msn};
    return ack ? std::optional{Acknowledgement{wire::syndrome::ack, expected_ + -1, msn}} : std::nullopt;
}

}  // namespace rocerx::transport
