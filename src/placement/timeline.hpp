// Maps a sender's keys to positions: slots numbered on through all buffers. It decides what is a jump or a restart,
// and whether slot 0 is known to start an acquisition. docs/placement.md states the rules.
#pragma once

#include "placement/fragment.hpp"
#include "placement/keys.hpp"

namespace rocerx::placement {

using Position = std::int64_t;

class Timeline {
public:
    /// A stretch in which the sender counted on without a break.
    struct Run {
        Key key = 0;         ///< that belongs at `head`
        Position head = 0;   ///< just after the newest message
        Position start = 0;  ///< slot 0 of its first buffer
        Position first = 0;  ///< where it was first seen
        bool aligned = false;
    };

    explicit Timeline(const StreamConfig& config) noexcept;

    const Keys& keys() const noexcept { return keys_; }
    const Run& run() const noexcept { return run_; }
    bool running() const noexcept { return running_; }
    bool paused() const noexcept { return paused_; }
    /// The sender was silent for longer than a network delays a packet.
    bool rested() const noexcept { return rested_; }
    bool was_silent() const noexcept { return paused_ || timed_out_; }
    /// The reorder window, in messages.
    std::int64_t window() const noexcept { return window_; }
    /// False while packets of the previous run may still come.
    bool settled() const noexcept { return grace_ == 0; }

    /// Whether a message so far beyond the head is within the window.
    bool is_near(std::int64_t ahead) const noexcept {
        return std::uint64_t(ahead) + window_ + 1 <= std::uint64_t(2 * window_ + 1);
    }
    /// The key's position, if that is within the window.
    std::optional<Position> position(Key key) const noexcept { return position_in(run_, key); }
    /// The same for the fast way; negative if there is none.
    [[gnu::always_inline]] Position position_or_nowhere(Key key) const noexcept {
        const std::int64_t ahead = keys_.distance(run_.key, key);
        if (keys_.stride() != 1 && ahead != 0) [[unlikely]]
            return position(key).value_or(-1);
        return is_near(ahead) ? run_.head + ahead : -1;
    }
    /// Its position in the previous run, if that is the likelier reading.
    std::optional<Position> straggler_position(Key key) const noexcept;
    /// Whether an acquisition's first packets have such keys.
    bool is_near_origin(Key key) const noexcept;
    /// Whether a run can begin here with no more evidence.
    bool is_known_start(Key key) const noexcept;
    /// Whether a pause lay where no acquisition ends, if the sender goes on at `position`.
    bool contradicts_pause(Position position) const noexcept;
    /// Whether a packet that no other confirms is believed.
    bool accepts_lone(Key key) const noexcept;
    Key key_at(Position position) const noexcept {
        return keys_.wrap(run_.key + (position - run_.head) * keys_.stride());
    }

    void advance(Position position) noexcept {
        // Without a branch, which reordering would make unpredictable.
        const std::int64_t steps = std::max<std::int64_t>(position + 1 - run_.head, 0);
        run_.key += steps * keys_.stride();
        run_.head += steps;
    }
    /// A packet was taken to be part of a run.
    void heard() noexcept;
    /// The sender is now at `key`. False if the run goes on, true if a new one begins.
    bool jump_to(Key key, bool same_sender) noexcept;
    void note(Silence silence) noexcept;
    void confirm_alignment() noexcept { run_.aligned = true; }
    void forget() noexcept;

    Position buffer_start(Position position) const noexcept { return position - position % per_buffer_; }
    Position next_boundary(Position position) const noexcept { return buffer_start(position + per_buffer_ - 1); }

private:
    std::optional<Position> position_in(const Run& run, Key key) const noexcept {
        const auto ahead = keys_.messages(keys_.distance(run.key, key));
        if (!ahead || !is_near(*ahead)) return std::nullopt;
        return run.head + *ahead;
    }
    std::optional<std::uint64_t> messages_from_origin(Key key) const noexcept;
    bool trusts_count() const noexcept { return keys_tell_slot_ || (wide_ && run_.aligned); }
    bool is_loss_across_origin(std::int64_t ahead) const noexcept;
    bool skip_ahead(std::int64_t ahead) noexcept;
    void restart(Key key, bool ahead) noexcept;
    void begin_run(Key key, std::int64_t offset, bool aligned) noexcept;

    Keys keys_;
    Run run_;
    std::int64_t window_, per_buffer_;
    Run previous_;
    std::int64_t grace_ = 0;     ///< packets for which `previous_` still counts
    std::optional<Key> origin_;  ///< the key of an acquisition's first message
    bool origin_known_;          ///< from the configuration, and not just the first key seen
    bool keys_tell_slot_;        ///< a counter that cannot have wrapped out of step with the buffers
    bool wide_;                  ///< a counter that does not wrap during any outage
    bool running_ = false, rested_ = false, paused_ = false, timed_out_ = false, forgotten_ = false;
};

}  // namespace rocerx::placement
