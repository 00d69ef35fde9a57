#include "placement/arrival.hpp"

namespace rocerx::placement {

Arrival::Arrival(const StreamConfig& config, Outlet& outlet)
    : size_{config.buffer_bytes()},
      packed_{config.layout() == Layout::packed},
      outlet_{outlet},
      fingerprints_{config.reorder_window},
      config_{config} {}

std::uint64_t Arrival::room_behind(const Fragment& fragment, const std::uint8_t* /*end*/) const noexcept {
    const std::uint64_t length = fragment.offset + fragment.size;
    if (!fragment.last) return size_ - used_ - length;
    // A streak does not keep the immediates that a list needs.
    if (!buffer_ || stuck_ || is_full() || longest_ > movable || (packed_ && fragment.packet.op.immediate)) return 0;
    const std::uint64_t room = size_ - used_ - 1;
    return packed_ ? std::min(room, (buffer_->listable_messages() - 1) * length) : room;
}

void Arrival::commit(const Stretch& stretch, const Cycle& cycle) noexcept {
    if (!stretch.ended) return;
    const std::uint64_t bytes = std::uint64_t{stretch.ended} * cycle.length;
    if (packed_) {
        list(stretch.ended);
    } else {
        buffer_->slots.insert({buffer_->info().messages, buffer_->info().messages + stretch.ended});
    }
    used_ += bytes;
    next_psn_ = next_psn_ + std::int64_t{stretch.ended} * cycle.packets;
    outlet_.count_messages(*buffer_, stretch.ended, bytes, stretch.time);
}

// More of the last message's kind, behind it.
void Arrival::list(std::size_t count) noexcept {
    std::vector<Message>& messages = buffer_->contents.messages;
    const Message model = messages.back();
    for (std::size_t i = 1; i <= count; ++i) messages.emplace_back(model).offset += i * model.length;
    // A store that misses the cache would hold up the streaming ones behind it.
    const auto* next = reinterpret_cast<const char*>(messages.data() + messages.size());
    const std::size_t ahead = std::min(count, buffer_->listable_messages()) * sizeof(Message);
    for (std::size_t at = 0; at < ahead; at += 64) __builtin_prefetch(next + at, 1);
}

std::uint8_t* Arrival::forecast(const Fragment& fragment, std::uint8_t* next) const noexcept {
    // A full list would close the buffer while later packets of the burst are still being copied into it.
    if (!buffer_ || (packed_ && buffer_->listable_messages() < max_forecasts)) return nullptr;
    if (!next) return locate(fragment).to;
    return next + fragment.size <= buffer_->data() + size_ ? next : nullptr;
}

Arrival::Step Arrival::step_to(const wire::Packet& packet) const noexcept {
    const bool at_first_psn = config_.first_psn == packet.psn().value();
    if (!started_ && !config_.first_psn) return {0};
    const std::int32_t gap = packet.psn() - (started_ ? next_psn_ : wire::Psn{*config_.first_psn});
    if (started_ && packet.sender() != sender_) return {};
    if (at_first_psn && (!started_ || (gap != 0 && gap != -1))) return {0, true};
    if (gap < 0 || gap > credible_loss) return {};
    return {gap, gap == 0 && (boundary_ || (paused_ && packed_ && config_.transport != Transport::rc))};
}

// A sender that repeats both its PSN and its payload is no duplicate if it has never counted on, or begins again.
std::optional<Drop> Arrival::refusal(const Fragment& fragment) const noexcept {
    const wire::Psn psn = fragment.packet.psn();
    const bool seen = fingerprints_.compare(psn.value(), fragment.packet.icrc()) == Fingerprints::Match::same;
    const bool counts = fingerprints_.knows((psn + -1).value()) || fingerprints_.knows((psn + 1).value());
    const bool near = psn != next_psn_ && std::abs(psn - next_psn_) <= std::int64_t{config_.reorder_window} + 1;
    const bool begins_again = psn == origin_ && (packed_ || !buffer_ || is_full());
    return seen && counts && near && !begins_again ? std::optional{Drop::duplicate} : std::nullopt;
}

std::optional<Drop> Arrival::place(const Fragment& fragment) noexcept {
    if (fragment.first ? !begin(fragment) : !fits(fragment) && !move_to_next_buffer(fragment)) return Drop::no_buffer;
    outlet_.copy(buffer_->data() + used_ + fragment.offset, fragment.data, fragment.size);
    outlet_.note_oddities(*buffer_, fragment);
    commit(fragment, {});
    return std::nullopt;
}

bool Arrival::begin(const Fragment& fragment) noexcept {
    if (buffer_ && (is_full() || !fits(fragment))) close(CloseReason::full);
    const Step step = step_to(fragment.packet);
    const bool restarted = step.starts_acquisition && started_ && fragment.packet.psn() != next_psn_;
    if (restarted) close(CloseReason::restart);
    if (!buffer_) {
        buffer_ = outlet_.open(fragment);
        if (!buffer_) return false;
        buffer_->info().aligned = step.starts_acquisition;
        on_probation_ = paused_ && !packed_ && !step.starts_acquisition;
    }
    auto& loss = buffer_->info().unplaced_loss;
    loss = loss && step.lost ? std::optional{*loss + *step.lost} : std::nullopt;
    count(outlet_.counters.restarts, restarted);
    if (!started_) origin_ = wire::Psn{config_.first_psn.value_or(fragment.packet.psn().value())};
    if (fragment.packet.psn() == origin_) fingerprints_.clear();
    stuck_ = started_ && fragment.packet.psn() + 1 == next_psn_;
    // If this message is abandoned, the next one counts its packets as lost.
    next_psn_ = fragment.packet.psn();
    sender_ = fragment.packet.sender();
    started_ = true;
    paused_ = boundary_ = false;
    return true;
}

bool Arrival::move_to_next_buffer(const Fragment& fragment) noexcept {
    BufferState* next = outlet_.open(fragment);
    if (!next) return false;
    next->info().first_psn = next_psn_.value();
    outlet_.settle();
    std::memcpy(next->data(), buffer_->data() + used_, fragment.offset);
    close(CloseReason::full);
    buffer_ = next;
    return true;
}

void Arrival::note(Silence silence) noexcept {
    fingerprints_.clear();
    const bool pause = silence == Silence::pause;
    // RC falls silent while it waits to send again, which says nothing about acquisitions.
    if (silence == Silence::linger || (pause && config_.transport == Transport::rc && config_.first_psn && !packed_))
        return;
    const bool whole_between_pauses = pause && on_probation_ && is_full();
    if (whole_between_pauses) buffer_->info().aligned = true;
    close(pause ? CloseReason::pause : CloseReason::timeout);
    paused_ |= pause;
}

void Arrival::close(CloseReason reason) noexcept {
    if (!buffer_) return;
    BufferInfo& info = buffer_->info();
    const bool full = is_full();
    // A PSN that does not count only happened to equal `first_psn`.
    if (!info.unplaced_loss && !on_probation_) info.aligned = false;
    if (info.unplaced_loss > 0U && !packed_) info.aligned = false;
    boundary_ = !packed_ && full && info.aligned && info.unplaced_loss == 0;
    count(outlet_.counters.lost_packets, info.unplaced_loss.value_or(0));
    if (packed_) buffer_->contents.bytes = buffer_->contents.bytes.first(used_);
    const std::uint64_t missing = packed_ ? 0 : config_.messages_per_buffer - info.messages;
    outlet_.deliver(*std::exchange(buffer_, nullptr), full ? CloseReason::full : reason, missing);
    used_ = 0;
    stuck_ = on_probation_ = false;
}

}  // namespace rocerx::placement
