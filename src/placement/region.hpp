// Placement at the addresses of RDMA WRITEs. The sender sees a row of windows; each pass through a window gets a
// buffer of its own, so nothing is ever overwritten.
#pragma once

#include "placement/fingerprints.hpp"
#include "placement/outlet.hpp"

namespace rocerx::placement {

class Region {
public:
    Region(const StreamConfig& config, Outlet& outlet);

    [[gnu::always_inline]] Target locate(const Fragment& fragment) const noexcept {
        const bool continues = fragment.packet.psn() == next_psn_ && fragment.address + fragment.offset == cursor_;
        if (!continues || cursor_ + fragment.size >= fast_end_) [[unlikely]]
            return {};
        const Open& open = open_.back();
        if (!fragment.size ||
            (fragment.packet.op.immediate && (close_on_immediate_ || !open.buffer->can_list_message())))
            return {};
        return {open.buffer->data() + (cursor_ - open.start)};
    }

    [[gnu::always_inline]] void commit(const Fragment& fragment, Target /*target*/) noexcept {
        move_cursor(1, fragment.size, fragment.size);
        record(fragment, open_.back());
    }

    // For a streak, as in Sequenced. It does not keep the immediates that the list needs.
    std::uint64_t room_behind(const Fragment& fragment, const std::uint8_t* /*end*/) const noexcept {
        return fragment.packet.op.immediate ? 0 : fast_end_ - cursor_ - 1;
    }
    void number(kernels::Streak& streak, const Cycle& cycle) noexcept;
    void commit(const Stretch& stretch, const Cycle& cycle) noexcept;

    /// The fast way only moves the cursor. This writes down what it did; the members below, but forecast(), need that.
    void catch_up() noexcept;

    std::uint8_t* forecast(const Fragment& fragment, std::uint8_t* next) const noexcept;

    void prefetch() const noexcept {
        __builtin_prefetch(open_.data());
        fingerprints_.prefetch(next_psn_.value());
    }

    const Keys& keys() const noexcept { return keys_; }
    std::optional<Key> expected() const noexcept { return started_ ? std::optional{next_psn_.value()} : std::nullopt; }
    bool settled() const noexcept { return true; }

    Suspicion suspect(const Fragment& fragment, bool near_suspects) const noexcept;
    bool accepts_lone(Key /*key*/) const noexcept { return true; }
    bool is_waiting_for_start() const noexcept { return false; }
    void jump_to(Key key, const Sender& sender) noexcept;
    std::optional<Drop> refusal(const Fragment& fragment) const noexcept;
    std::optional<Drop> place(const Fragment& fragment) noexcept;
    void abandon() noexcept { resume_at_ = 0; }
    void note_corrupt(const wire::Packet& packet, std::uint64_t address) noexcept;

    void note(Silence silence) noexcept;
    void close(CloseReason reason) noexcept;
    void forget() noexcept { started_ = false; }

private:
    static constexpr std::uint64_t no_window = ~std::uint64_t{0};

    struct Open {
        BufferState* buffer;
        std::uint64_t start = 0;  ///< of its window
        std::uint64_t filled = 0;
        std::int64_t packets = 0;
        Range last{};  ///< what its newest packet wrote
        wire::Psn last_psn;
        std::uint32_t idle = 0;   ///< packets that went elsewhere since its last
        bool after_loss = false;  ///< packets were lost just before it
        bool lossy = false;       ///< the sender may be done with some of its holes
    };

    [[gnu::always_inline]] void move_cursor(std::uint32_t packets, std::uint64_t bytes,
                                            std::uint32_t last_size) noexcept {
        last_size_ = last_size;
        cursor_ += bytes;
        next_psn_ = next_psn_ + packets;
        unrecorded_ += packets;
    }

    [[gnu::always_inline]] void record(const Fragment& fragment, Open& open) noexcept {
        fingerprints_.remember(fragment.packet.psn().value(), fragment.packet.icrc());
        outlet_.count_messages(*open.buffer, fragment.last, fragment.size, fragment.time);
        if (fragment.packet.op.immediate)
            list_immediate(open, {fragment.address, fragment.address + fragment.offset + fragment.size},
                           fragment.packet.immediate());
    }

    static void list_immediate(Open& open, Range message, std::optional<std::uint32_t> immediate) noexcept;
    bool is_reordered(const wire::Packet& packet) const noexcept;
    static bool is_other_pass(const Open& open, wire::Psn psn, Range range) noexcept;
    void follow_psn(wire::Psn psn) noexcept;
    Open* find_open(std::uint64_t start) noexcept;
    bool begins_new_pass(const Open& open, wire::Psn psn, Range range) const noexcept;
    Open* buffer_for(const Fragment& fragment, Range range, bool reordered) noexcept;
    Open* open_buffer(const Fragment& fragment, std::uint64_t start, bool reordered) noexcept;
    std::optional<Drop> place_bytes(const Fragment& fragment, bool reordered) noexcept;
    std::optional<Drop> place_empty(const Fragment& fragment) noexcept;
    void note_hole(Range range, HoleCause cause) noexcept;
    void retire() noexcept;
    void deliver_through(const Open& last, CloseReason reason) noexcept;
    void deliver_oldest(CloseReason reason) noexcept;

    std::uint64_t cursor_ = 0;    ///< where the newest packet ended
    std::uint64_t fast_end_ = 0;  ///< of the window in which to go on from there; 0: none
    wire::Psn next_psn_;

    std::uint32_t unrecorded_ = 0, last_size_ = 0;  ///< packets since catch_up(), and the size of the last
    bool close_on_immediate_;
    std::vector<Open> open_;  ///< one or two; the last has the newest packet
    Outlet& outlet_;
    Fingerprints fingerprints_;

    const StreamConfig& config_;
    Keys keys_;
    std::uint64_t size_;
    bool interrupted_;  ///< the next packet may continue a pass whose start is in no open buffer
    bool started_ = false, silent_ = false;
    bool saw_bare_immediate_ = false;  ///< the sender follows its data with empty WRITEs that carry an immediate
    bool gap_ = false;                 ///< packets were lost, or the PSN broke off, since the last one placed
    std::uint64_t lost_ = 0;           ///< since the last delivery
    std::uint32_t resume_at_ = 0;      ///< how much of an RC packet was placed before the buffers ran out
    std::uint64_t closed_start_ = no_window;
    wire::Psn closed_psn_;
    std::optional<wire::Psn> run_start_;  ///< where the PSN last began, while that is within the window
    HoleNotes early_notes_{16};
};

}  // namespace rocerx::placement
