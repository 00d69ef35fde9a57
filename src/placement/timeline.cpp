#include "placement/timeline.hpp"

namespace rocerx::placement {
namespace {

/// A longer jump may as well be a sender that was reset to some other number.
constexpr std::int64_t credible_lost_buffers = 8;
/// Keeps positions far from overflow, whatever a 64-bit counter claims.
constexpr std::int64_t longest_skip = std::int64_t{1} << 31;

}  // namespace

Timeline::Timeline(const StreamConfig& config) noexcept : keys_{config}, per_buffer_(config.messages_per_buffer) {
    const std::int64_t packets = packets_per_message(config);
    const std::int64_t quarter_range = std::int64_t{1} << (keys_.bits() - 2);
    window_ = std::min((config.reorder_window + packets - 1) / packets, quarter_range / keys_.stride());
    origin_ = keys_.are_psns() ? std::optional<Key>{config.first_psn} : config.counter.first;
    origin_known_ = origin_.has_value();
    keys_tell_slot_ = !keys_.are_psns() && (keys_.bits() >= 48 || 4 * quarter_range % per_buffer_ == 0);
    wide_ = !keys_.are_psns() && keys_.bits() >= 32;
    // A narrow counter that begins again with each acquisition must not seem to have skipped a few.
    const std::uint64_t restart_step = keys_.wrap(-per_buffer_);
    if (!keys_.are_psns() && restart_step) window_ = std::min<std::uint64_t>(window_, (restart_step - 1) / 2);
}

std::optional<std::uint64_t> Timeline::messages_from_origin(Key key) const noexcept {
    if (!origin_) return std::nullopt;
    const std::uint64_t distance = keys_.wrap(key - *origin_);
    return distance % keys_.stride() ? std::nullopt : std::optional{distance / keys_.stride()};
}

bool Timeline::is_near_origin(Key key) const noexcept {
    const auto messages = messages_from_origin(key);
    return messages && *messages <= static_cast<std::uint64_t>(window_);
}

bool Timeline::is_known_start(Key key) const noexcept { return origin_known_ && is_near_origin(key); }

std::optional<Position> Timeline::straggler_position(Key key) const noexcept {
    if (!grace_) return std::nullopt;
    const auto before = position_in(previous_, key), now = position(key);
    if (!before || *before < previous_.start || *before >= run_.start) return std::nullopt;
    const std::int64_t delay = std::abs(*before - previous_.head) + (run_.head - run_.first);
    return !now || delay < std::abs(*now - run_.head) ? before : std::nullopt;
}

bool Timeline::contradicts_pause(Position position) const noexcept {
    return paused_ && !trusts_count() && next_boundary(run_.head) > position;
}

bool Timeline::accepts_lone(Key key) const noexcept {
    return !running_ || timed_out_ || (paused_ && (is_near_origin(key) || position(key) >= run_.head));
}

void Timeline::heard() noexcept {
    rested_ = paused_ = timed_out_ = false;
    grace_ -= grace_ > 0;
}

bool Timeline::jump_to(Key key, bool same_sender) noexcept {
    const auto distance = running_ && same_sender ? keys_.messages(keys_.distance(run_.key, key)) : std::nullopt;
    const bool ahead = distance >= 0 && (!is_near_origin(key) || is_loss_across_origin(*distance));
    if (ahead && skip_ahead(*distance)) return false;
    restart(key, ahead);
    return true;
}

// A sender begins again between acquisitions or after a silence; anywhere else its number has merely wrapped.
bool Timeline::is_loss_across_origin(std::int64_t ahead) const noexcept {
    const bool at_boundary = next_boundary(run_.head) - run_.head <= window_;
    return ahead <= window_ || (!was_silent() && !at_boundary && ahead <= per_buffer_);
}

// Takes a jump for loss, which leaves the slots where they are.
bool Timeline::skip_ahead(std::int64_t ahead) noexcept {
    if (ahead > longest_skip) return false;
    const Position landing = run_.head + ahead;
    const bool credible = trusts_count() || ahead <= credible_lost_buffers * per_buffer_;
    if (contradicts_pause(landing) || (was_silent() && !credible)) return false;
    if (!trusts_count()) run_.aligned &= credible && (!was_silent() || landing % per_buffer_ <= window_);
    run_.key = key_at(landing);
    run_.head = landing;
    return true;
}

void Timeline::restart(Key key, bool ahead) noexcept {
    const std::uint64_t per_buffer = per_buffer_;
    const bool joining = !running_ && !forgotten_;
    const auto from_origin = messages_from_origin(key);
    // A stray that was believed, for lack of any other packet, does not cost the run that it interrupted.
    const bool interrupted = running_ && run_.head - run_.first == 1 && previous_.aligned;
    const auto resumed = interrupted ? position_in(previous_, key) : std::nullopt;

    if (!ahead && is_near_origin(key)) return begin_run(key, *from_origin, origin_known_);
    if (resumed >= previous_.head) return begin_run(key, *resumed % per_buffer_, true);
    if (from_origin && origin_known_) {
        const bool lost_its_start = !ahead && !forgotten_ && *from_origin < per_buffer;
        if (keys_tell_slot_ || (wide_ && !ahead) || lost_its_start || (joining && !paused_)) {
            const bool counts_skips = joining && *from_origin <= credible_lost_buffers * per_buffer;
            return begin_run(key, counts_skips ? *from_origin : *from_origin % per_buffer, keys_tell_slot_);
        }
    }
    if (!origin_known_) origin_ = key;
    begin_run(key, 0, false);
}

void Timeline::begin_run(Key key, std::int64_t offset, bool aligned) noexcept {
    grace_ = running_ && !rested_ ? window_ : 0;
    previous_ = run_;
    const Position start = next_boundary(run_.head);
    run_ = {key, start + offset, start, start + offset, aligned};
    running_ = true;
    forgotten_ = false;
}

void Timeline::note(Silence silence) noexcept {
    paused_ |= silence == Silence::pause;
    timed_out_ |= silence == Silence::timeout;
    rested_ = true;
    grace_ = 0;
}

void Timeline::forget() noexcept {
    running_ = run_.aligned = false;
    forgotten_ = true;
    grace_ = 0;
    if (!origin_known_) origin_.reset();
}

}  // namespace rocerx::placement
