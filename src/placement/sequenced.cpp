#include "placement/sequenced.hpp"

namespace rocerx::placement {
namespace {

/// A restart within the window lands on one of a run's first few slots.
constexpr std::int64_t restart_slots = 3;

using Match = Fingerprints::Match;

}  // namespace

Sequenced::Sequenced(const StreamConfig& config, Outlet& outlet)
    : message_size_(config.message_size),
      per_buffer_(config.messages_per_buffer),
      outlet_{outlet},
      fingerprints_{2 * config.reorder_window},
      lossless_{config.transport == Transport::rc},
      timeline_{config},
      max_open_{config.buffers > 2 ? config.buffers - 1 : config.buffers} {
    max_open_ = std::min<std::size_t>(max_open_, timeline_.window() + 2);
    open_.reserve(max_open_);
    if (config.placement == Placement::immediate && packets_per_message(config) > 1) staging_.resize(message_size_);
}

std::optional<Key> Sequenced::expected() const noexcept {
    return timeline_.running() ? std::optional{timeline_.key_at(timeline_.run().head)} : std::nullopt;
}

// Filling a buffer is more than counting, and so is moving on while an older one waits.
std::uint64_t Sequenced::room_behind(const Fragment& fragment, const std::uint8_t* end) const noexcept {
    if (!fragment.last) return message_size_;
    const Position head = timeline_.run().head;
    const bool at_head = head >= fast_.begin && head < fast_.end && end == address(newest_, head);
    return at_head && open_.size() == 1 ? (fast_.end - 1 - head) * message_size_ : 0;
}

void Sequenced::number(kernels::Streak& streak, const Cycle& cycle) noexcept {
    kernels::Part& first = streak.parts[0];
    fingerprints_.lend(first, timeline_.run().head, streak.psn);
    first.bias_step = 1 - cycle.packets;
    if (keys().are_psns()) return;
    first.counted = true;
    streak.count = keys().count_from(timeline_.run().key, cycle.payload_offset);
    if (!lossless_ && cycle.packets == 1) streak.psn_mask = 0;
}

void Sequenced::commit(const Stretch& stretch, const Cycle& /*cycle*/) noexcept {
    if (!stretch.begun && !stretch.ended) return;
    const Position newest = timeline_.run().head + stretch.begun - 1;
    timeline_.advance(newest);
    const std::uint64_t end = newest - newest_.start + !stretch.open_packets;
    newest_.buffer->slots.insert({end - stretch.ended, end});
    if (stretch.ended)
        outlet_.count_messages(*newest_.buffer, stretch.ended, stretch.ended * message_size_, stretch.time);
    message_ = {address(newest_, newest), stretch.open_packets ? newest_.buffer : nullptr, newest - newest_.start};
}

// The VLAN is left out: a stream that takes any VLAN takes them for one sender.
bool Sequenced::is_from_run_sender(const Sender& sender) const noexcept {
    return sender.ip == sender_.ip && sender.qpn == sender_.qpn;
}

const Sequenced::Open* Sequenced::find_open(Position position) const noexcept {
    for (auto open = open_.rbegin(); open != open_.rend(); ++open)
        if (position >= open->start) return position < open->start + per_buffer_ ? &*open : nullptr;
    return nullptr;
}

bool Sequenced::is_free(Position position) const noexcept {
    const Open* open = find_open(position);
    return position >= floor_ && !(open && open->buffer->slots.contains(position - open->start));
}

// When acquisitions are shorter than the window, the first packets of the next one look like late ones of this.
bool Sequenced::may_be_restart(Position position) const noexcept {
    const Timeline::Run& run = timeline_.run();
    return position < run.start + restart_slots && run.head - run.start > per_buffer_ / 2;
}

std::optional<Position> Sequenced::position_of(const wire::Packet& packet) const noexcept {
    const Key key = keys().of(packet);
    if (const auto before = timeline_.straggler_position(key)) {
        const bool fits_before = fingerprints_.compare(*before, packet.icrc()) != Match::different;
        if (fits_before || !timeline_.position(key)) return before;
    }
    const auto position = timeline_.position(key);
    return position >= timeline_.run().start ? position : std::nullopt;
}

Suspicion Sequenced::suspect(const Fragment& fragment, bool near_suspects) const noexcept {
    const Key key = keys().of(fragment.packet);
    if (!timeline_.running()) return timeline_.is_known_start(key) ? Suspicion::none : Suspicion::conflict;
    const auto position = position_of(fragment.packet);
    if (!position || !is_from_run_sender(fragment.packet.sender())) return Suspicion::conflict;
    if (*position >= timeline_.run().head)
        return timeline_.contradicts_pause(*position) ? Suspicion::conflict : Suspicion::none;
    const Match match = fingerprints_.compare(*position, fragment.packet.icrc());
    // The same bytes again may be a test pattern that starts over, but only from the sender's first number.
    const bool starts_over = match == Match::same && timeline_.rested() && timeline_.is_near_origin(key);
    if (timeline_.was_silent() || match == Match::different || starts_over) return Suspicion::conflict;
    const bool doubtful = near_suspects || (*position >= timeline_.run().start && may_be_restart(*position));
    return doubtful ? Suspicion::doubtful : Suspicion::none;
}

void Sequenced::jump_to(Key key, const Sender& sender) noexcept {
    const bool was_running = timeline_.running();
    const bool restarted = timeline_.jump_to(key, is_from_run_sender(sender));
    sender_ = sender;
    count(outlet_.counters.restarts, was_running);
    if (restarted && (lossless_ || timeline_.settled() || open_.empty())) {
        while (!open_.empty()) deliver_oldest(CloseReason::restart);
        floor_ = timeline_.run().start;
    }
    refresh();
}

std::optional<Drop> Sequenced::refusal(const Fragment& fragment) const noexcept {
    const Key key = keys().of(fragment.packet);
    if (!timeline_.running())
        return timeline_.is_known_start(key) ? std::nullopt : std::optional{Drop::out_of_sequence};
    if (!is_from_run_sender(fragment.packet.sender())) return Drop::wrong_source;
    const auto position = position_of(fragment.packet);
    if (!position) return keys().distance(timeline_.run().key, key) < 0 ? Drop::late : Drop::out_of_sequence;
    if (is_free(*position)) return std::nullopt;
    const bool seen = *position >= floor_ || fingerprints_.knows(*position);
    return seen ? Drop::duplicate : Drop::late;
}

std::optional<Drop> Sequenced::place(const Fragment& fragment) noexcept {
    if (!staging_.empty()) return stage(fragment);
    if (fragment.first)
        if (const auto refused = claim_slot(fragment)) return refused;
    outlet_.copy(message_.to + fragment.offset, fragment.data, fragment.size);
    outlet_.note_oddities(*message_.buffer, fragment);
    if (fragment.last) complete_open_message(fragment);
    return std::nullopt;
}

std::optional<Drop> Sequenced::stage(const Fragment& fragment) noexcept {
    outlet_.copy(staging_.data() + fragment.offset, fragment.data, fragment.size);
    message_.to = staging_.data();
    if (!fragment.last) return std::nullopt;
    if (const auto refused = claim_slot(fragment)) return refused;
    outlet_.settle();
    std::memcpy(message_.to, staging_.data(), staging_.size());
    outlet_.note_oddities(*message_.buffer, fragment);
    complete_open_message(fragment);
    return std::nullopt;
}

std::optional<Drop> Sequenced::claim_slot(const Fragment& fragment) noexcept {
    const Key key = keys().of(fragment.packet);
    const bool breaks_run = lossless_ && (suspect(fragment, false) == Suspicion::conflict || refusal(fragment));
    if (!timeline_.running() || breaks_run) jump_to(key, fragment.packet.sender());
    const Position position = position_of(fragment.packet).value_or(timeline_.run().head);
    if (timeline_.paused()) after_pause_ = timeline_.buffer_start(position);
    timeline_.heard();

    const Open* open = find_open(position);
    if (!open) open = open_buffer(fragment, position);
    if (open) {
        begin(fragment, *open, position);
        return std::nullopt;
    }
    if (position < floor_) return Drop::late;
    if (!lossless_) {
        timeline_.advance(position);
        note_hole(position, HoleCause::no_buffer);
        retire();
    }
    return Drop::no_buffer;
}

const Sequenced::Open* Sequenced::open_buffer(const Fragment& fragment, Position position) noexcept {
    if (open_.size() == max_open_) deliver_oldest(CloseReason::moved_on);
    BufferState* buffer = position < floor_ ? nullptr : outlet_.open(fragment);
    if (!buffer) return nullptr;
    const Position start = timeline_.buffer_start(position);
    buffer->info().aligned = timeline_.run().aligned && start >= timeline_.run().start;
    if (keys().are_psns())
        buffer->info().first_psn = (fragment.packet.psn() + (start - position) * keys().stride()).value();
    early_notes_.hand_over({std::uint64_t(start), std::uint64_t(start + per_buffer_)}, buffer->notes);

    const auto later = std::find_if(open_.begin(), open_.end(), [&](const Open& open) { return open.start > start; });
    const Open* open = &*open_.insert(later, {buffer, buffer->data(), buffer->slots.words(), start,
                                              std::uint64_t(start + per_buffer_ - std::max(start, floor_))});
    refresh();
    return open;
}

void Sequenced::note_corrupt(const wire::Packet& packet, std::uint64_t /*address*/) noexcept {
    if (!packet.op.first) {
        const std::uint64_t slot = message_.slot;
        if (message_.buffer) message_.buffer->notes.add({slot, slot + 1}, HoleCause::bad_icrc);
    } else if (timeline_.running()) {
        const auto position = position_of(packet);
        if (position && is_free(*position)) note_hole(*position, HoleCause::bad_icrc);
    }
}

void Sequenced::note_hole(Position position, HoleCause cause) noexcept {
    const Open* open = find_open(position);
    const std::uint64_t slot = open ? position - open->start : position;
    (open ? open->buffer->notes : early_notes_).add({slot, slot + 1}, cause);
}

// A buffer that began after a pause waits for the next, which would show that it is one whole acquisition.
bool Sequenced::is_on_probation(const Open& open) const noexcept {
    const Timeline::Run& run = timeline_.run();
    return !run.aligned && open.start == after_pause_ && run.head == open.start + per_buffer_;
}

void Sequenced::retire() noexcept {
    const Position horizon = timeline_.run().head - timeline_.window();  // what ends before it can no longer come
    while (!open_.empty()) {
        const Open& oldest = open_.front();
        const bool is_next = oldest.start <= floor_ || oldest.start < horizon;
        const bool ready = oldest.buffer->info().messages == oldest.wanted && is_next && !is_on_probation(oldest);
        if (!ready && oldest.start + per_buffer_ >= horizon) return;
        deliver_oldest(CloseReason::moved_on);
    }
}

void Sequenced::deliver_oldest(CloseReason reason) noexcept {
    BufferState* const buffer = open_.front().buffer;
    const Position start = open_.front().start;
    open_.erase(open_.begin());
    if (start < timeline_.run().start) reason = CloseReason::restart;
    skip_to(start);
    floor_ = next_start_ = start + per_buffer_;
    const std::uint64_t missing = per_buffer_ - buffer->info().messages;
    outlet_.deliver(*buffer, missing ? reason : CloseReason::full, missing);
    refresh();
}

void Sequenced::skip_to(Position start) noexcept {
    if (start <= next_start_) return;
    outlet_.skip((start - next_start_) / per_buffer_, per_buffer_);
    next_start_ = start;
}

void Sequenced::refresh() noexcept {
    retire_at_ = open_.size() == 1 ? open_[0].wanted : 0;
    fast_ = {};
    if (open_.empty() || !staging_.empty()) return;
    newest_ = open_.back();
    fast_ = {std::max({newest_.start, floor_, timeline_.run().start + restart_slots}), newest_.start + per_buffer_};
}

void Sequenced::note(Silence silence) noexcept {
    // RC falls silent while it waits to send again, which says nothing about acquisitions.
    if (silence == Silence::pause && lossless_ && timeline_.run().aligned) silence = Silence::linger;
    timeline_.note(silence);
    if (silence == Silence::linger) return;
    if (silence == Silence::pause && open_.size() == 1 && is_on_probation(open_[0]) &&
        open_[0].buffer->slots.contains(0)) {
        timeline_.confirm_alignment();
        open_[0].buffer->info().aligned = true;
    }
    close(silence == Silence::pause ? CloseReason::pause : CloseReason::timeout);
}

// If the sender goes on within the last buffer, it gets another with the same slots.
void Sequenced::close(CloseReason reason) noexcept {
    while (!open_.empty()) deliver_oldest(reason);
    skip_to(timeline_.next_boundary(timeline_.run().head));
    floor_ = timeline_.run().head;
}

}  // namespace rocerx::placement
