// When a UD or UC stream sets a packet aside, and what becomes of it.
#include "pipeline/stream.hpp"

namespace rocerx::pipeline {

using placement::Key;
using placement::Suspicion;

template <class Choose>
void Stream::release(Choose chosen) noexcept {
    suspects_.release(chosen, [&](const Suspect& suspect) {
        context_.accounts.enter(1);
        auto refused = filter_.check(suspect.packet);
        if (!refused) refused = check_unreliable(suspect.packet);
        if (!refused) refused = place(suspect.frame, suspect.packet, suspect.flagged);
        if (refused) drop(suspect.frame, suspect.packet, *refused);
    });
}

bool Stream::set_aside(const wire::Frame& frame, const wire::Packet& packet, bool flagged) noexcept {
    if (packet.op.first)
        return !assembly_.check(packet) && !assembly_.repeats(packet) && set_aside_first(frame, packet, flagged);
    const Suspect* before = suspects_.find_before(packet);
    if (before) add_suspect({frame, packet, before->key, before->suspicion, flagged});
    return before;
}

bool Stream::set_aside_first(const wire::Frame& frame, const wire::Packet& packet, bool flagged) noexcept {
    Key key = 0;
    if_ordered([&](auto& placer) { key = placer.keys().of(packet); });
    if (const Suspect* twin = suspects_.find(key, packet.sender())) {
        if (twin->packet.icrc() == packet.icrc()) return drop(frame, packet, Drop::duplicate), true;
        settle_suspects(true);  // the sender has come round again, so they are all there is of their acquisition
    }
    const Suspicion suspicion = suspicion_of(packet, key);
    if (suspicion == Suspicion::none) {
        if (!suspects_.empty()) age_suspects(packet);
        return false;
    }
    // What came before the first sign of a restart, and yet lies beyond it, is of the run so far.
    if (suspicion == Suspicion::conflict && !suspects_.around(key, packet.sender()).conflicts)
        release([&](const Suspect& held) {
            return held.suspicion == Suspicion::doubtful && suspects_.lies_beyond(held, key);
        });
    add_suspect({frame, packet, key, suspicion, flagged});
    return true;
}

Suspicion Stream::suspicion_of(const wire::Packet& packet, Key key) noexcept {
    Suspicion suspicion = Suspicion::none;
    if_ordered([&](auto& placer) {
        const bool near_others = !suspects_.empty() && suspects_.around(key, packet.sender()).size > 0;
        suspicion = placer.suspect(assembly_.fragment(packet, {}), near_others);
        if (suspicion != Suspicion::none || !near_others) return;
        // A sender that began again within the window soon catches up with where it had been.
        const std::size_t enough = placer.accepts_lone(suspects_.all().back().key) ? 1 : 2;
        if (suspects_.conflicts_leading_to(key, packet.sender()) >= enough) suspicion = Suspicion::doubtful;
    });
    return suspicion;
}

void Stream::add_suspect(const Suspect& suspect) noexcept {
    if (suspects_.full()) release([oldest = true](const Suspect&) mutable { return std::exchange(oldest, false); });
    Suspect timed = suspect;
    timed.frame.time = time_of(suspect.frame);
    suspects_.add(timed);
    last_heard_ = context_.now;
    context_.accounts.hold();
    const Sender sender = suspect.packet.sender();
    if (suspects_.confirms(suspects_.around(suspect.key, sender))) confirm(suspect.key, sender);
}

void Stream::confirm(Key key, Sender sender) noexcept {
    release([&](const Suspect& suspect) { return !suspects_.is_near(suspect, key, sender); });
    abandon();
    if_ordered([&](auto& placer) { placer.jump_to(suspects_.around(key, sender).lowest, sender); });
    release([](const Suspect&) { return true; });
}

// The run goes on. A conflict outlives a few such packets, which may be stragglers from before a restart.
void Stream::age_suspects(const wire::Packet& ordinary) noexcept {
    bool any_conflict = false;
    for (Suspect& suspect : suspects_.all()) {
        ++suspect.age;
        any_conflict |= suspect.suspicion == Suspicion::conflict;
    }
    release([&](const Suspect& suspect) {
        return !any_conflict || suspect.age > config_.reorder_window || suspect.packet.sender() != ordinary.sender();
    });
}

// No more evidence is coming, so less has to do. Unless that is `final`, a lone conflict may wait for a slow sender.
void Stream::settle_suspects(bool final) noexcept {
    if (suspects_.empty()) return;
    const Key key = suspects_.all().back().key;
    const Sender sender = suspects_.all().back().packet.sender();
    const Group group = suspects_.around(key, sender);
    const bool overtaken = suspects_.all().back().age > 0;
    bool believed = group.size > 1;
    if_ordered([&](auto& placer) { believed |= final ? placer.accepts_lone(key) : placer.is_waiting_for_start(); });
    if (believed && group.conflicts && !overtaken) return confirm(key, sender);
    if (final || !group.conflicts) release([](const Suspect&) { return true; });
}

}  // namespace rocerx::pipeline
