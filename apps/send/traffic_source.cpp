#include "traffic_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <rocerx/error.hpp>

namespace rocerx::send {
namespace {

/// Packets: centuries of traffic, and far from an overflow.
constexpr std::uint64_t endless = std::uint64_t{1} << 62;

std::uint64_t packet_of(const Traffic& traffic, std::uint64_t message) {
    const bool too_far = message / traffic.messages_per_acquisition() >= endless / traffic.packets_per_acquisition();
    return too_far ? endless : traffic.first_packet(message);
}

std::uint64_t end_of(const Traffic& traffic, const SourceOptions& options) {
    if (options.messages) return packet_of(traffic, *options.messages);
    const std::uint64_t each = traffic.packets_per_acquisition();
    return options.acquisitions && options.acquisitions < endless / each ? options.acquisitions * each : endless;
}

}  // namespace

Source::Source(Traffic traffic, const SourceOptions& options)
    : traffic_{std::move(traffic)},
      pause_{options.pause.value_or(2 * traffic_.stream().acquisition_gap.value_or(Time{}))},
      first_{packet_of(traffic_, options.skip)},
      fresh_{first_},
      end_{end_of(traffic_, options)},
      imagine_replies_{options.imagine_replies},
      faults_{options.faults, traffic_.stream().qpn},
      distance_{options.faults.distance} {
    if (first_ >= end_)
        throw ConfigError{
            fmt::format("stream '{}': --skip {} leaves nothing to send; raise --acquisitions or --messages",
                        traffic_.stream().name, options.skip)};
    if (traffic_.stream().transport == Transport::rc) requester_.emplace(options.retry, first_);
    plan_stop();
}

void Source::plan_stop() noexcept {
    const std::uint64_t each = traffic_.packets_per_acquisition();
    stop_ = pause_ == Time{} ? end_ : std::min(end_, (fresh_ / each + 1) * each);
}

bool Source::next_with_care(Time now, Transmission& turn) {
    const auto taken = next_turn(now);
    if (!taken) return false;
    turn = *taken;
    if (imagine_replies_) imagine_reply(turn, now);
    if (!requester_ && late_.empty() && now >= resume_)
        plain_until_ = fresh_ + std::min(stop_ - fresh_, faults_.peek().transmission - transmissions_);
    return true;
}

std::optional<Transmission> Source::next_turn(Time now) {
    const bool late_is_due = !late_.empty() && late_.begin()->first <= transmissions_;
    const auto packet = late_is_due ? std::nullopt : next_packet(now);
    if (!packet) {
        // A late packet does not wait through a pause for others to overtake it.
        if (late_.empty()) return std::nullopt;
        return Transmission{late_.extract(late_.begin()).mapped()};
    }
    if (transmissions_++ != faults_.peek().transmission) return Transmission{*packet};

    const auto [_, fault, random] = faults_.pop();
    ++fault_counts_.of(fault);
    if (fault == Fault::reorder) late_.emplace(transmissions_ + 1 + random % distance_, *packet);
    if (fault == Fault::duplicate) late_.emplace(transmissions_ + random % distance_, *packet);
    return Transmission{*packet, fault, random};
}

std::optional<std::uint64_t> Source::next_packet(Time now) {
    if (fresh_ == stop_ && fresh_ != end_ && is_settled()) {
        resume_ = now + pause_;
        plan_stop();
    }
    if (!requester_) return has_fresh(now) ? std::optional{fresh_++} : std::nullopt;

    requester_->check_timeout(now);
    if (!requester_->may_send(now)) return std::nullopt;
    if (!requester_->is_resending()) {
        if (!has_fresh(now)) return std::nullopt;
        ++fresh_;
    }
    return requester_->take(now);
}

Time Source::wake() const noexcept {
    if (done()) return Time::max();
    if (!late_.empty()) return {};
    if (!requester_ || requester_->all_acknowledged()) return resume_;
    return fresh_ != stop_ && requester_->may_send(requester_->wake()) && !requester_->is_resending()
               ? resume_
               : requester_->wake();
}

void Source::on_reply(const wire::Packet& reply, Time now) {
    cnps_ += reply.opcode() == wire::cnp_opcode;
    if (!requester_ || reply.opcode() != wire::ack_opcode) return;
    requester_->on_reply(reply.syndrome(), reply.psn() - traffic_.psn(traffic_.locate(requester_->oldest())), now);
}

// Every packet in order is acknowledged at once, so the responder always expects the oldest.
void Source::imagine_reply(const Transmission& transmission, Time now) {
    if (!requester_ || !transmission.is_sent() || transmission.fault == Fault::corrupt) return;
    if (transmission.packet == requester_->oldest()) {
        imagined_nak_ = false;
        requester_->on_reply(wire::syndrome::ack, 0, now);
    } else if (transmission.packet > requester_->oldest() && !imagined_nak_) {
        imagined_nak_ = true;
        requester_->on_reply(wire::syndrome::sequence_error, 0, now);
    }
}

}  // namespace rocerx::send
