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
    if (!packet.op.first) {
        const Suspect* before = assembly_.continues(packet) ? nullptr : suspects_.find_before(packet);
        if (before) add_suspect({frame, packet, before->key, before->suspicion, flagged});
        return before;
    }
    if (assembly_.check(packet)) return false;
    Suspect suspect{frame, packet, 0, Suspicion::none, flagged};
    if_ordered([&](auto& placer) {
        suspect.key = placer.keys().of(packet);
        const bool near_others = !suspects_.empty() && suspects_.around(suspect.key, packet.sender()).size > 0;
        suspect.suspicion = placer.suspect(assembly_.fragment(packet, {}), near_others);
    });
    if (suspect.suspicion == Suspicion::none) {
        if (!suspects_.empty()) age_suspects(packet);
        return false;
    }
    if (suspects_.find(suspect.key, packet.sender())) {
        drop(frame, packet, Drop::duplicate);
    } else {
        add_suspect(suspect);
    }
    return true;
}

void Stream::add_suspect(const Suspect& suspect) noexcept {
    if (suspects_.full()) release([oldest = true](const Suspect&) mutable { return std::exchange(oldest, false); });
    Suspect timed = suspect;
    timed.frame.time = time_of(suspect.frame);
    suspects_.add(timed);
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

// No more evidence is coming, so less has to do.
void Stream::settle_suspects(bool only_at_start) noexcept {
    if (suspects_.empty()) return;
    const Key key = suspects_.all().back().key;
    const Sender sender = suspects_.all().back().packet.sender();
    const Group group = suspects_.around(key, sender);
    const bool overtaken = suspects_.all().back().age > 0;
    bool waits = only_at_start, believed = false;
    if_ordered([&](auto& placer) {
        waits &= !placer.is_waiting_for_start();
        believed = group.conflicts && !overtaken && (group.size > 1 || placer.accepts_lone(key));
    });
    if (waits) return;
    believed ? confirm(key, sender) : release([](const Suspect&) { return true; });
}

}  // namespace rocerx::pipeline
