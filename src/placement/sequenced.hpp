// Placement in equal slots, chosen by the PSN, the immediate or a counter.
#pragma once

#include "placement/fingerprints.hpp"
#include "placement/outlet.hpp"
#include "placement/timeline.hpp"

namespace rocerx::placement {

class Sequenced {
public:
    Sequenced(const StreamConfig& config, Outlet& outlet);

    [[gnu::always_inline]] Target locate(const Fragment& fragment) const noexcept {
        if (!fragment.first) return {staging_.empty() || !fragment.last ? message_.to + fragment.offset : nullptr};
        const Position position = timeline_.position_or_nowhere(keys().of(fragment.packet));
        if (!is_free_for_fast_way(position)) [[unlikely]]
            return {};
        // Out of order, the cache lines that slots share take ordinary stores, which must not wait for memory.
        constexpr Position fetch_distance = 64;
        if (position != timeline_.run().head)
            __builtin_prefetch(address(newest_, std::min(position + fetch_distance, fast_.end)), 1);
        return {address(newest_, position), position, position == timeline_.run().head};
    }

    [[gnu::always_inline]] void commit(const Fragment& fragment, Target target) noexcept {
        if (!fragment.first) {
            if (fragment.last) complete_open_message(fragment);
        } else if (!fragment.last) {
            begin(fragment, newest_, target.position);
        } else {
            follow(fragment, target.position);
            complete(fragment, *newest_.buffer, target.position - newest_.start);
        }
    }

    /// How far beyond the head a message of one packet belongs, if it would only fill a free slot there, once the head
    /// has moved on by `moved`.
    [[gnu::always_inline]] std::optional<std::int64_t> free_slot_ahead(const wire::Packet& packet,
                                                                       std::int64_t moved) const noexcept {
        const std::int64_t ahead = keys().distance(timeline_.run().key, keys().of(packet));
        if (!timeline_.is_near(std::uint64_t(ahead) - moved) || open_.size() != 1) return std::nullopt;
        const Position position = timeline_.run().head + ahead;
        return is_free_for_fast_way(position) && position + 1 < fast_.end ? std::optional{ahead} : std::nullopt;
    }

    /// How many bytes a streak may add behind `fragment`, which was just committed, with nothing to do but count them.
    /// Behind a middle packet, that is within its message.
    std::uint64_t room_behind(const Fragment& fragment, const std::uint8_t* end) const noexcept;
    /// Tells a streak how its messages are numbered. It may begin with the first part or with the middle one.
    void number(kernels::Streak& streak, const Cycle& cycle) noexcept;
    void commit(const Stretch& stretch, const Cycle& cycle) noexcept;

    /// Where `fragment` would go if all before it in its burst were good; `next` is where the one before would end.
    [[gnu::always_inline]] std::uint8_t* forecast(const Fragment& fragment, std::uint8_t* next) const noexcept {
        if (fast_.begin >= fast_.end) return nullptr;
        if (!fragment.first) {
            if (!next) return locate(fragment).to;
            const bool beyond_all = next > address(newest_, timeline_.run().head - 1);
            return beyond_all && next + fragment.size <= address(newest_, fast_.end) ? next : nullptr;
        }
        const Timeline::Run& run = timeline_.run();
        const std::int64_t ahead = keys().messages(keys().distance(run.key, keys().of(fragment.packet))).value_or(-1);
        return ahead >= 0 && ahead < fast_.end - run.head ? address(newest_, run.head + ahead) : nullptr;
    }

    void prefetch() const noexcept {
        prefetch_head(newest_.buffer);
        if (newest_.slots) __builtin_prefetch(newest_.slots + (timeline_.run().head - newest_.start) / 64);
        fingerprints_.prefetch(timeline_.run().head);
    }

    const Keys& keys() const noexcept { return timeline_.keys(); }
    std::optional<Key> expected() const noexcept;
    bool settled() const noexcept { return timeline_.settled(); }

    Suspicion suspect(const Fragment& fragment, bool near_suspects) const noexcept;
    bool accepts_lone(Key key) const noexcept { return timeline_.accepts_lone(key); }
    bool is_waiting_for_start() const noexcept { return !timeline_.running(); }
    void jump_to(Key key, const Sender& sender) noexcept;
    std::optional<Drop> refusal(const Fragment& fragment) const noexcept;
    std::optional<Drop> place(const Fragment& fragment) noexcept;
    void abandon() noexcept { message_ = {}; }
    void note_corrupt(const wire::Packet& packet, std::uint64_t address) noexcept;

    void note(Silence silence) noexcept;
    void close(CloseReason reason) noexcept;
    void forget() noexcept { timeline_.forget(); }

private:
    struct Open {
        BufferState* buffer = nullptr;
        std::uint8_t* data = nullptr;  ///< the buffer's, as is `slots`; here they cost no cache miss
        const std::uint64_t* slots = nullptr;
        Position start = 0;
        std::uint64_t wanted = 0;  ///< slots that can still be filled: not those delivered before a timeout or flush
    };
    struct Span {
        Position begin = 0, end = 0;
    };
    struct OpenMessage {
        std::uint8_t* to = nullptr;
        BufferState* buffer = nullptr;
        std::int64_t slot = 0;
    };

    std::uint8_t* address(const Open& open, Position position) const noexcept {
        return open.data + (position - open.start) * message_size_;
    }

    [[gnu::always_inline]] bool is_free_for_fast_way(Position position) const noexcept {
        return position >= fast_.begin && position < fast_.end &&
               !newest_.buffer->slots.contains(position - newest_.start);
    }

    [[gnu::always_inline]] void follow(const Fragment& fragment, Position position) noexcept {
        fingerprints_.remember(position, fragment.packet.icrc());
        timeline_.advance(position);
    }

    [[gnu::always_inline]] void begin(const Fragment& fragment, const Open& open, Position position) noexcept {
        follow(fragment, position);
        message_ = {address(open, position), open.buffer, position - open.start};
    }

    [[gnu::always_inline]] void complete(const Fragment& fragment, BufferState& buffer, std::int64_t slot) noexcept {
        buffer.slots.insert(slot);
        outlet_.count_messages(buffer, 1, message_size_, fragment.time);
        if (buffer.info().messages >= retire_at_) [[unlikely]]
            retire();
    }

    [[gnu::always_inline]] void complete_open_message(const Fragment& fragment) noexcept {
        complete(fragment, *std::exchange(message_.buffer, nullptr), message_.slot);
    }

    bool is_from_run_sender(const Sender& sender) const noexcept;
    const Open* find_open(Position position) const noexcept;
    bool is_free(Position position) const noexcept;
    bool may_be_restart(Position position) const noexcept;
    std::optional<Position> position_of(const wire::Packet& packet) const noexcept;
    std::optional<Drop> claim_slot(const Fragment& fragment) noexcept;
    std::optional<Drop> stage(const Fragment& fragment) noexcept;
    const Open* open_buffer(const Fragment& fragment, Position position) noexcept;
    void note_hole(Position position, HoleCause cause) noexcept;
    bool is_on_probation(const Open& open) const noexcept;
    void retire() noexcept;
    void deliver_oldest(CloseReason reason) noexcept;
    void skip_to(Position start) noexcept;
    void refresh() noexcept;

    Span fast_;  ///< the positions in `newest_` that need no second thought
    Open newest_;
    std::int64_t message_size_, per_buffer_;
    OpenMessage message_;
    Outlet& outlet_;
    Fingerprints fingerprints_;    ///< by position
    std::uint64_t retire_at_ = 0;  ///< messages in a buffer from which on one may be ready

    bool lossless_;  ///< RC: a refused packet comes again, and an accepted one is no stray
    Timeline timeline_;

    std::vector<std::uint8_t> staging_;  ///< holds a message until the immediate in its last packet names the slot
    std::vector<Open> open_;             ///< oldest first
    std::size_t max_open_;
    Position floor_ = 0;         ///< what lies before it was delivered
    Position next_start_ = 0;    ///< of the first buffer that is neither delivered nor counted as lost
    Position after_pause_ = -1;  ///< the start of the buffer that followed the last pause
    HoleNotes early_notes_{16};  ///< for buffers that are not open yet
    Sender sender_;
};

}  // namespace rocerx::placement
