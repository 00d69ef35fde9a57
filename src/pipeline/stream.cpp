// The slow way of a packet through a stream, and what happens to a stream between packets.
#include "pipeline/stream.hpp"

namespace rocerx::pipeline {
namespace {

using namespace std::chrono_literals;
using placement::count;
using placement::Silence;

constexpr Time linger = 10ms;
/// Longer than an RC sender waits before it sends again. Until then, a partly acknowledged message stays open.
constexpr Time rc_patience = 10s;

}  // namespace

Stream::Placer Stream::make_placer(const StreamConfig& config, placement::Outlet& outlet) {
    if (config.layout() == Layout::region) return Placer{std::in_place_type<placement::Region>, config, outlet};
    if (config.layout() == Layout::packed || config.placement == Placement::arrival)
        return Placer{std::in_place_type<placement::Arrival>, config, outlet};
    return Placer{std::in_place_type<placement::Sequenced>, config, outlet};
}

Stream::Stream(const StreamBinding& binding, Context& context, bool streaming)
    : context_{context},
      config_{*binding.config},
      datagram_{config_.transport == Transport::ud},
      reliable_{config_.transport == Transport::rc},
      checks_icrc_{config_.icrc != IcrcPolicy::off},
      assembly_{config_},
      outlet_{*binding.queue, context.kernel, streaming},
      placer_{make_placer(config_, outlet_)},
      responder_{config_},
      filter_{config_},
      suspects_{config_} {
    way_ = 2 * placer_.index() + datagram_;
    streak().checks_icrc = checks_icrc_;
}

void Stream::note_congestion(const wire::Frame& frame, const wire::Packet& packet) noexcept {
    count(outlet_.counters.ecn_marked);
    if (!config_.cnp || context_.now < next_cnp_ || packet.qpn() == wire::multicast_qpn) return;
    next_cnp_ = context_.now + config_.cnp->min_interval;
    context_.replies.notify_congestion(frame, packet, config_);
    count(outlet_.counters.cnp_sent);
}

std::optional<Drop> Stream::screen(const wire::Packet& packet) const noexcept {
    return context_.is_for_us_or_a_group(packet) ? filter_.check(packet) : Drop::wrong_destination;
}

// In a flood, none but the first is copied, and those beyond the window can name no hole.
void Stream::drop_corrupt(const wire::Frame& frame, const wire::Packet& packet) noexcept {
    if (corrupt_in_a_row_ > config_.reorder_window)
        return context_.drop_hopeless(frame, {Outcome::dropped, Drop::bad_icrc, &config_});
    ++corrupt_in_a_row_;
    leave_fast_way();
    if (!screen(packet) && !reliable_ && (!packet.op.first || !assembly_.check(packet)))
        if_ordered([&](auto& placer) { placer.note_corrupt(packet, assembly_.claimed_address(packet)); });
    context_.accounts.drop(frame, Drop::bad_icrc, &config_);
}

void Stream::receive_slowly(const wire::Frame& frame, const wire::Packet& packet, bool icrc_holds) noexcept {
    if (!icrc_holds && config_.icrc == IcrcPolicy::drop) return drop_corrupt(frame, packet);
    if (const auto screened = screen(packet)) return context_.drop_hopeless(frame, verdict_on(packet, *screened));

    corrupt_in_a_row_ = 0;
    leave_fast_way();
    if (packet.ecn_marked()) note_congestion(frame, packet);
    const bool placed =
        reliable_ ? receive_reliable(frame, packet, !icrc_holds) : receive_unreliable(frame, packet, !icrc_holds);
    if (!armed_ && last_heard_ == context_.now) arm();
    if (flush_after_message_ && !assembly_.is_open()) close(CloseReason::flush);
    const bool settled = with_placer([](const auto& placer) { return placer.settled(); });
    if (placed && settled && suspects_.empty() && !flush_after_message_) flow_.remember(packet);
}

bool Stream::receive_reliable(const wire::Frame& frame, const wire::Packet& packet, bool flagged) noexcept {
    if (context_.now - std::exchange(last_heard_, context_.now) >= rc_patience) responder_.note_long_silence();
    auto [refused, restarted] = responder_.check(packet);
    if (restarted) abandon();
    if (!refused) {
        refused = packet.op.first == assembly_.is_open() ? Drop::wrong_opcode : assembly_.check(packet);
        if (!refused) refused = place(frame, packet, flagged);
        if (refused) responder_.refused(*refused);
        if (refused && refused != Drop::no_buffer) abandon();
    }
    if (responder_.has_reply() || !refused) return_path_ = context_.replies.path_back(frame, packet);
    if (responder_.has_reply()) queue_reply();
    if (refused) drop(frame, packet, *refused);
    return !refused;
}

bool Stream::receive_unreliable(const wire::Frame& frame, const wire::Packet& packet, bool flagged) noexcept {
    if (set_aside(frame, packet, flagged)) return false;
    auto refused = check_unreliable(packet);
    // Packets that are of no use must not keep a buffer from timing out; the rest of a broken message is no pause.
    if (!refused || (refused == Drop::out_of_sequence && !packet.op.first)) last_heard_ = context_.now;
    if (!refused) refused = place(frame, packet, flagged);
    if (refused) drop(frame, packet, *refused);
    return !refused;
}

// A packet that is refused here changes nothing, not even an open message: if that lost a packet, it never ends.
std::optional<Drop> Stream::check_unreliable(const wire::Packet& packet) noexcept {
    if (assembly_.repeats(packet)) return Drop::duplicate;
    if (!packet.op.first && !(assembly_.continues(packet) && packet.sender() == message_sender_))
        return Drop::out_of_sequence;
    const auto refused = assembly_.check(packet);
    if (refused || !packet.op.first) return refused;
    return with_placer([&](const auto& placer) { return placer.refusal(assembly_.fragment(packet, {})); });
}

std::optional<Drop> Stream::place(const wire::Frame& frame, const wire::Packet& packet, bool flagged) noexcept {
    if (packet.op.first && assembly_.is_open()) abandon();
    placement::Fragment fragment = assembly_.fragment(packet, time_of(frame));
    fragment.flagged = flagged;
    const auto refused = with_placer([&](auto& placer) { return placer.place(fragment); });
    if (refused) {
        if (!reliable_) abandon();
        return refused;
    }
    filter_.accepted(packet);
    message_sender_ = packet.sender();
    note_placed(frame, fragment);
    return std::nullopt;
}

void Stream::abandon() noexcept {
    assembly_.abandon();
    with_placer([](auto& placer) { placer.abandon(); });
    context_.accounts.drop_held(std::exchange(held_, 0), config_);
}

Verdict Stream::verdict_on(const wire::Packet& packet, Drop reason) noexcept {
    Verdict verdict{Outcome::dropped, reason, &config_};
    if (reason == Drop::wrong_source || reason == Drop::wrong_vlan) verdict.expected_sender = filter_.sender();
    if (reason == Drop::duplicate || reason == Drop::late || reason == Drop::out_of_sequence) {
        if (reliable_) {
            verdict.expected = responder_.expected().value();
        } else if (packet.op.first) {
            if_ordered([&](auto& placer) { verdict.expected = placer.expected(); });
        } else if (assembly_.is_open()) {
            verdict.expected = assembly_.next_psn().value();
        }
    }
    return verdict;
}

void Stream::drop(const wire::Frame& frame, const wire::Packet& packet, Drop reason) noexcept {
    const auto* sequenced = std::get_if<placement::Sequenced>(&placer_);
    if (reason == Drop::duplicate && sequenced && !reliable_ && packet.op.first) {
        constexpr unsigned repeats_when_stuck = 2;
        const placement::Key key = sequenced->keys().of(packet);
        repeats_ = std::exchange(repeated_key_, key) == key ? repeats_ + 1 : 1;
        count(outlet_.counters.stuck_sequence, repeats_ > repeats_when_stuck);
    }
    const bool hopeless = datagram_ && reason == Drop::wrong_length && !packet.ecn_marked();
    hopeless ? context_.drop_hopeless(frame, verdict_on(packet, reason))
             : context_.accounts.drop(frame, verdict_on(packet, reason));
}

void Stream::send_reply() noexcept {
    replying_ = false;
    const auto reply = responder_.take_reply();
    if (!reply) return;
    StreamCounters& counters = outlet_.counters;
    const bool rnr = (reply->syndrome & 0xe0) == wire::syndrome::rnr;
    count(reply->syndrome == wire::syndrome::ack ? counters.acks_sent
          : rnr                                  ? counters.rnr_naks_sent
                                                 : counters.naks_sent);
    context_.replies.acknowledge(return_path_, config_, *reply);
}

void Stream::arm() noexcept {
    last_heard_ = context_.now;
    armed_ = true;
    tick();
}

// Packets only write down their time, so the timer comes back at least once within the shortest silence.
void Stream::tick() noexcept {
    catch_up();
    if (std::exchange(silent_since_, last_heard_) != last_heard_) noted_silences_ = 0;
    const Time patience = reliable_ && held_ ? rc_patience : Time{0};
    const std::optional<Time> lengths[] = {linger, config_.acquisition_gap, config_.timeout};
    Time next = context_.now + std::min({linger, config_.acquisition_gap.value_or(linger), config_.timeout});
    armed_ = false;
    for (const Silence silence : {Silence::linger, Silence::pause, Silence::timeout}) {
        const unsigned index = static_cast<unsigned>(silence);
        if (!lengths[index] || noted_silences_ >> index & 1) continue;
        const Time due = last_heard_ + std::max(*lengths[index], patience);
        if (due <= context_.now) {
            noted_silences_ |= 1 << index;
            note(silence);
        } else {
            next = std::min(next, due);
            armed_ = true;
        }
    }
    if (armed_) context_.timers.arm(*this, next);
}

void Stream::note(Silence silence) noexcept {
    leave_fast_way();
    settle_suspects(silence != Silence::linger);
    if (silence != Silence::linger && held_) abandon();
    if (flush_after_message_ && !held_) close(CloseReason::flush);
    if (silence == Silence::timeout) responder_.note_silence();
    with_placer([&](auto& placer) { placer.note(silence); });
}

void Stream::close(CloseReason reason) noexcept {
    leave_fast_way();
    flush_after_message_ = false;
    settle_suspects(true);
    if (held_) abandon();
    with_placer([&](auto& placer) { placer.close(reason); });
}

void Stream::serve(Request request) noexcept {
    leave_fast_way();
    if (request == Request::flush && held_) {
        flush_after_message_ = true;
        return;
    }
    close(CloseReason::flush);
    if (request != Request::resync) return;
    abandon();
    filter_.forget();
    responder_.forget();
    with_placer([](auto& placer) { placer.forget(); });
}

void Stream::finish() noexcept { close(CloseReason::shutdown); }

}  // namespace rocerx::pipeline
