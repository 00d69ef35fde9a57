// Placement in equal slots, chosen by the PSN, the immediate or a counter.
#pragma once

#include "placement/outlet.hpp"
#include "placement/timeline.hpp"

namespace rocerx::placement {

class Sequenced {
public:
    Sequenced(const StreamConfig& config, Outlet& outlet);

    [[gnu::always_inline]] Target locate(const Fragment& fragment) const noexcept {
        if (!fragment.first) return {staging_.empty() || !fragment.last ? message_.to + fragment.offset : nullptr};
        const Position position = timeline_.position(timeline_.keys().of(fragment.packet)).value_or(-1);
        if (position < fast_.begin || position >= fast_.end) [[unlikely]]
            return {};
        if (newest_.buffer->slots.contains(position - newest_.start)) [[unlikely]]
            return {};
        return {address(newest_, position), position};
    }

    [[gnu::always_inline]] void commit(const Fragment& fragment, Target target) noexcept {
        if (fragment.first) begin(fragment, newest_, target.slot);
        if (fragment.last) complete(fragment);
    }

    /// Where `fragment` would go if all before it in its burst were good; `next` is where the one before would end.
    std::uint8_t* forecast(const Fragment& fragment, std::uint8_t* next) const noexcept;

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
        return open.buffer->data() + (position - open.start) * message_size_;
    }

    [[gnu::always_inline]] void begin(const Fragment& fragment, const Open& open, Position position) noexcept {
        const Key key = keys().of(fragment.packet);
        fingerprints_.remember(key, fragment.packet.icrc());
        timeline_.advance(position, key);
        message_ = {address(open, position), open.buffer, position - open.start};
    }

    [[gnu::always_inline]] void complete(const Fragment& fragment) noexcept {
        BufferState& buffer = *std::exchange(message_.buffer, nullptr);
        buffer.slots.insert(message_.slot);
        buffer.info().last_time = fragment.time;
        outlet_.count_message(buffer, message_size_);
        if (buffer.info().messages == newest_.wanted || several_open_) [[unlikely]]
            retire();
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
    Fingerprints fingerprints_;
    bool several_open_ = false;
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
