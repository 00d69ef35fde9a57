#include "placement/region.hpp"

namespace rocerx::placement {

using Match = Fingerprints::Match;

Region::Region(const StreamConfig& config, Outlet& outlet)
    : close_on_immediate_{config.close_on_immediate},
      outlet_{outlet},
      fingerprints_{config.reorder_window},
      config_{config},
      keys_{config},
      size_{config.buffer_size},
      interrupted_{!config.first_psn} {
    open_.reserve(2);
}

void Region::number(kernels::Streak& streak, const Cycle& cycle) noexcept {
    for (kernels::Part& part : streak.parts) fingerprints_.lend(part, streak.psn, streak.psn);
    streak.parts[0].counted = true;
    streak.count = {~std::uint64_t{0}, config_.address + cursor_, cycle.length,
                    std::uint16_t(cycle.payload_offset - wire::reth_size)};
}

void Region::commit(const Stretch& stretch, const Cycle& /*cycle*/) noexcept {
    move_cursor(stretch.packets, stretch.bytes, stretch.last_size);
    outlet_.count_messages(*open_.back().buffer, stretch.ended, stretch.bytes, stretch.time);
}

void Region::catch_up() noexcept {
    if (!unrecorded_) return;
    Open& open = open_.back();
    const std::uint64_t bytes = cursor_ - (open.start + open.buffer->ranges.end());
    open.buffer->ranges.extend(bytes);
    open.filled += bytes;
    open.packets += std::exchange(unrecorded_, 0);
    open.last = {cursor_ - last_size_, cursor_};
    open.last_psn = next_psn_ + -1;
}

std::uint8_t* Region::forecast(const Fragment& fragment, std::uint8_t* next) const noexcept {
    if (!fast_end_) return nullptr;
    std::uint8_t* const window = open_.back().buffer->data();
    std::uint64_t at = cursor_;
    if (fragment.first) {
        at = fragment.address;
    } else if (next) {
        at = open_.back().start + (next - window);
    }
    return at >= cursor_ && at < fast_end_ && fragment.size < fast_end_ - at ? window + (at - open_.back().start)
                                                                             : nullptr;
}

// Only a PSN that was skipped, or seen with the same bytes, is an old packet's. Any other is being used again, by a
// sender that restarted or does not count.
bool Region::is_reordered(const wire::Packet& packet) const noexcept {
    const std::int64_t behind = next_psn_ - packet.psn();
    if (config_.transport != Transport::uc || !started_ || silent_) return false;
    if (behind <= 0 || behind > config_.reorder_window + 1 || (run_start_ && packet.psn() - *run_start_ < 0))
        return false;
    return fingerprints_.compare(packet.psn().value(), packet.icrc()) != Match::different;
}

// Packets that lie between two of one pass fill the bytes between them. If far more packets lie between than that
// takes, the sender went round once more.
bool Region::is_other_pass(const Open& open, wire::Psn psn, Range range) noexcept {
    const std::int64_t steps = psn - open.last_psn, packets = std::abs(steps) - 1;
    const std::int64_t bytes = steps > 0 ? range.begin - open.last.end : open.last.begin - range.end;
    if (steps == 0 || bytes < 0) return steps < 0;
    const std::int64_t usual_size = open.filled / open.packets;
    return packets >= (steps > 0 ? open.packets : 2) && 2 * bytes < packets * usual_size;
}

Suspicion Region::suspect(const Fragment& fragment, bool /*near_suspects*/) const noexcept {
    const bool far = std::abs(fragment.packet.psn() - next_psn_) > std::int64_t{config_.reorder_window} + 1;
    return far && !open_.empty() && fragment.address != cursor_ ? Suspicion::conflict : Suspicion::none;
}

void Region::jump_to(Key key, const Sender& /*sender*/) noexcept {
    count(outlet_.counters.restarts);
    follow_psn(wire::Psn{key});
}

void Region::follow_psn(wire::Psn psn) noexcept {
    if (!started_ && config_.first_psn) next_psn_ = wire::Psn{*config_.first_psn};
    const std::int32_t gap = started_ || config_.first_psn ? psn - next_psn_ : credible_loss;
    if (gap > 0 && gap < credible_loss) lost_ += gap;
    if (gap < 0 || !started_) {
        run_start_ = gap < 0 || !config_.first_psn ? psn : next_psn_;
        closed_psn_ = psn + -std::int64_t{config_.reorder_window + 2};
        fingerprints_.clear();
    } else if (run_start_ && psn - *run_start_ > std::int64_t{config_.reorder_window}) {
        run_start_.reset();
    }
    // RC loses nothing, and a PSN that stands still says nothing.
    gap_ |= config_.transport == Transport::uc && gap != 0 && gap != -1;
    next_psn_ = psn;
    started_ = true;
}

std::optional<Drop> Region::refusal(const Fragment& fragment) const noexcept {
    if (suspect(fragment, false) == Suspicion::conflict) return Drop::out_of_sequence;
    if (!is_reordered(fragment.packet)) return std::nullopt;
    const wire::Psn psn = fragment.packet.psn();
    if (fingerprints_.compare(psn.value(), fragment.packet.icrc()) == Match::same) return Drop::duplicate;
    const std::uint64_t start = fragment.address - fragment.address % size_;
    const Range range{fragment.address, fragment.address + fragment.size};
    bool late = start == closed_start_ && psn - closed_psn_ <= 0;
    for (const Open& open : open_) late |= open.start == start && fragment.size && is_other_pass(open, psn, range);
    return late ? std::optional{Drop::late} : std::nullopt;
}

std::optional<Drop> Region::place(const Fragment& fragment) noexcept {
    const bool reordered = is_reordered(fragment.packet);
    if (!reordered) follow_psn(fragment.packet.psn());
    silent_ = false;
    const auto refused = fragment.size ? place_bytes(fragment, reordered) : place_empty(fragment);
    if (!refused) {
        lost_ -= reordered && lost_ > 0;
        gap_ &= reordered || !fragment.size;
    }
    retire();
    return refused;
}

std::optional<Drop> Region::place_bytes(const Fragment& fragment, bool reordered) noexcept {
    const std::uint64_t begin = fragment.address + fragment.offset, end = begin + fragment.size;
    Open* open = nullptr;
    for (std::uint64_t at = begin + std::exchange(resume_at_, 0); at < end;) {
        const Range piece{at, std::min(end, at - at % size_ + size_)};
        open = buffer_for(fragment, piece, reordered);
        if (!open) {
            if (config_.transport == Transport::rc) resume_at_ = at - begin;
            if (config_.transport == Transport::uc) note_hole({at, end}, HoleCause::no_buffer);
            return Drop::no_buffer;
        }
        outlet_.copy(open->buffer->data() + (at - open->start), fragment.data + (at - begin), piece.end - at);
        outlet_.note_oddities(*open->buffer, fragment);
        open->buffer->ranges.insert({at - open->start, piece.end - open->start});
        open->filled += piece.end - at;
        open->lossy |= gap_;
        open->idle = 0;
        if (open->packets++ == 0 || fragment.packet.psn() - open->last_psn > 0 || !reordered) {
            open->last_psn = fragment.packet.psn();
            open->last = piece;
        }
        at = piece.end;
    }
    if (!open) return Drop::duplicate;
    if (!reordered) cursor_ = end, next_psn_ = fragment.packet.psn() + 1;
    record(fragment, *open);
    if (fragment.packet.op.immediate && close_on_immediate_) deliver_through(*open, CloseReason::immediate);
    return std::nullopt;
}

// An empty WRITE has no address: it belongs to the data before it, or else to a buffer of no bytes.
std::optional<Drop> Region::place_empty(const Fragment& fragment) noexcept {
    const bool immediate = fragment.packet.op.immediate;
    if (immediate && !open_.empty() && !open_.back().buffer->can_list_message()) close(CloseReason::full);
    if (!open_.empty()) {
        outlet_.note_oddities(*open_.back().buffer, fragment);
        record(fragment, open_.back());
        if (immediate && close_on_immediate_) close(CloseReason::immediate);
    } else if (immediate) {
        Open bare{.buffer = outlet_.open(fragment)};
        if (!bare.buffer) return Drop::no_buffer;
        bare.buffer->contents.bytes = {};
        bare.buffer->info().aligned = true;
        outlet_.note_oddities(*bare.buffer, fragment);
        record(fragment, bare);
        outlet_.deliver(*bare.buffer, CloseReason::immediate, 0);
    } else {
        count(outlet_.counters.messages);
    }
    saw_bare_immediate_ |= immediate;
    if (fragment.packet.psn() == next_psn_) next_psn_ = next_psn_ + 1;
    return std::nullopt;
}

void Region::list_immediate(Open& open, Range message, std::optional<std::uint32_t> immediate) noexcept {
    BufferState& buffer = *open.buffer;
    Range part{buffer.ranges.end(), buffer.ranges.end()};
    if (message.begin != message.end)
        part = {std::max(message.begin, open.start) - open.start, message.end - open.start};
    buffer.contents.messages.push_back(
        {part.begin, std::uint32_t(part.end - part.begin), immediate, buffer.info().sender});
}

Region::Open* Region::find_open(std::uint64_t start) noexcept {
    for (Open& open : open_)
        if (open.start == start) return &open;
    return nullptr;
}

// A new packet that fills what a lost one left open is from the next pass; taking it would mix the two.
bool Region::begins_new_pass(const Open& open, wire::Psn psn, Range range) const noexcept {
    const bool came_back = range.begin < open.start + open.buffer->ranges.end() || &open != &open_.back();
    return (open.lossy || gap_) && (came_back || is_other_pass(open, psn, range));
}

Region::Open* Region::buffer_for(const Fragment& fragment, Range range, bool reordered) noexcept {
    const std::uint64_t start = range.begin - range.begin % size_;
    if (Open* open = find_open(start)) {
        const bool has_room = !open->buffer->ranges.full() && open->buffer->can_list_message();
        const bool overlaps = open->buffer->ranges.overlaps({range.begin - start, range.end - start});
        if (has_room && !overlaps && (reordered || !begins_new_pass(*open, fragment.packet.psn(), range))) {
            if (reordered || open == &open_.back()) return open;
            std::swap(open_.front(), open_.back());
            return &open_.back();
        }
        interrupted_ |= !has_room || (overlaps && open->lossy);
        deliver_through(*open, CloseReason::moved_on);
    }
    // After a gap, the window that the sender left may have lost its end.
    if (gap_ && !open_.empty()) open_.back().lossy = true;
    return open_buffer(fragment, start, reordered);
}

Region::Open* Region::open_buffer(const Fragment& fragment, std::uint64_t start, bool reordered) noexcept {
    while (!open_.empty() && (open_.size() == 2 || (open_.front().filled == size_ && !reordered)))
        deliver_oldest(CloseReason::moved_on);
    BufferState* buffer = outlet_.open(fragment);
    if (!buffer) {
        // The application may be waiting for this one before it gives any back.
        close(CloseReason::moved_on);
        return nullptr;
    }
    buffer->info().aligned = true;
    early_notes_.hand_over({start, start + size_}, buffer->notes);
    early_notes_.clear();
    const bool joins_midway = std::exchange(interrupted_, false) && fragment.address + fragment.offset > start;
    const Open open{.buffer = buffer, .start = start, .after_loss = gap_, .lossy = reordered || joins_midway};
    return &*open_.insert(reordered ? open_.begin() : open_.end(), open);
}

void Region::note_corrupt(const wire::Packet& packet, std::uint64_t address) noexcept {
    if (address < size_ * config_.buffers) note_hole({address, address + packet.payload_size}, HoleCause::bad_icrc);
}

void Region::note_hole(Range range, HoleCause cause) noexcept {
    const Open* open = find_open(range.begin - range.begin % size_);
    if (!open) return early_notes_.add(range, cause);
    open->buffer->notes.add({range.begin - open->start, range.end - open->start}, cause);
}

void Region::retire() noexcept {
    if (open_.size() == 2 && (open_[0].filled == size_ || open_[0].idle++ >= config_.reorder_window))
        deliver_oldest(CloseReason::moved_on);
    const bool immediate_may_follow = close_on_immediate_ || saw_bare_immediate_;
    if (open_.size() == 1 && open_[0].filled == size_ && !immediate_may_follow) deliver_oldest(CloseReason::full);

    const bool at_the_end = open_.size() == 1 && open_[0].start + open_[0].buffer->ranges.end() == cursor_;
    fast_end_ = at_the_end && !gap_ ? open_[0].start + size_ : 0;
}

void Region::deliver_through(const Open& last, CloseReason reason) noexcept {
    if (&last != &open_.front()) deliver_oldest(CloseReason::moved_on);
    deliver_oldest(reason);
}

void Region::deliver_oldest(CloseReason reason) noexcept {
    const Open open = open_.front();
    open_.erase(open_.begin());
    fast_end_ = 0;
    if (open.after_loss && lost_ && open.start != closed_start_) {
        const std::uint64_t next = closed_start_ == no_window ? 0 : closed_start_ / size_ + 1;
        outlet_.skip((open.start / size_ + config_.buffers - next) % config_.buffers, size_);
    }
    if (open_.empty() || !open_[0].after_loss) count(outlet_.counters.lost_packets, std::exchange(lost_, 0));
    closed_start_ = open.start;
    closed_psn_ = open.last_psn;
    open.buffer->info().address = config_.address + open.start;
    const bool full = open.filled == size_ && reason != CloseReason::immediate;
    outlet_.deliver(*open.buffer, full ? CloseReason::full : reason, size_ - open.filled);
}

void Region::note(Silence silence) noexcept {
    silent_ = true;
    if (silence == Silence::linger) {
        if (!open_.empty() && open_.back().filled == size_) close(CloseReason::moved_on);
        return;
    }
    close(silence == Silence::pause ? CloseReason::pause : CloseReason::timeout);
}

void Region::close(CloseReason reason) noexcept {
    interrupted_ |= !open_.empty();
    while (!open_.empty()) deliver_oldest(reason);
}

}  // namespace rocerx::placement
