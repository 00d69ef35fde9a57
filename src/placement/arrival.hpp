// Placement in order of arrival, in equal slots or packed. Loss leaves no hole here, so the PSN is watched for it.
#pragma once

#include "placement/fingerprints.hpp"
#include "placement/outlet.hpp"

namespace rocerx::placement {

class Arrival {
public:
    Arrival(const StreamConfig& config, Outlet& outlet);

    [[gnu::always_inline]] Target locate(const Fragment& fragment) const noexcept {
        // A PSN that does not count has made this buffer's loss unknown already.
        const bool as_before = fragment.packet.psn() == next_psn_ || (stuck_ && fragment.packet.psn() + 1 == next_psn_);
        if (!buffer_ || (fragment.first && !as_before) || !fits(fragment)) [[unlikely]]
            return {};
        return {buffer_->data() + used_ + fragment.offset};
    }

    [[gnu::always_inline]] void commit(const Fragment& fragment, Target /*target*/) noexcept {
        if (fragment.first) fingerprints_.remember(fragment.packet.psn().value(), fragment.packet.icrc());
        if (!fragment.last) return;
        const std::uint64_t length = fragment.offset + fragment.size;
        if (packed_) {
            buffer_->contents.messages.push_back({used_, std::uint32_t(length), fragment.packet.immediate(), sender_});
            longest_ = std::max(longest_, length);
        } else {
            buffer_->slots.insert(buffer_->info().messages);
        }
        used_ += length;
        next_psn_ = fragment.packet.psn() + 1;
        outlet_.count_messages(*buffer_, 1, length, fragment.time);
        if (is_full() && !on_probation_) [[unlikely]]
            close(CloseReason::full);
    }

    // For a streak, as in Sequenced.
    std::uint64_t room_behind(const Fragment& fragment, const std::uint8_t* end) const noexcept;
    void number(kernels::Streak& streak, const Cycle& /*cycle*/) noexcept {
        fingerprints_.lend(streak.parts[0], streak.psn, streak.psn);
    }
    void commit(const Stretch& stretch, const Cycle& cycle) noexcept;

    std::uint8_t* forecast(const Fragment& fragment, std::uint8_t* next) const noexcept;

    void prefetch() const noexcept {
        prefetch_head(buffer_);
        fingerprints_.prefetch(next_psn_.value());
    }

    std::optional<Drop> refusal(const Fragment& fragment) const noexcept;
    std::optional<Drop> place(const Fragment& fragment) noexcept;
    void abandon() noexcept {}
    bool settled() const noexcept { return true; }

    void note(Silence silence) noexcept;
    void close(CloseReason reason) noexcept;
    void forget() noexcept { started_ = boundary_ = false; }

private:
    /// Moving a longer message to the next buffer would stall the lcore, so one is not begun where it may not fit.
    static constexpr std::uint64_t movable = 128 << 10;

    /// What a message's PSN says of the ones before it.
    struct Step {
        std::optional<std::uint64_t> lost;  ///< empty: nothing
        bool starts_acquisition = false;
    };

    bool is_full() const noexcept { return used_ == size_ || (packed_ && !buffer_->can_list_message()); }
    bool fits(const Fragment& fragment) const noexcept {
        const bool may_be_long = fragment.first && !fragment.last && longest_ > movable && used_ > 0;
        return used_ + (may_be_long ? longest_ : fragment.offset + fragment.size) <= size_;
    }
    void list(std::size_t count) noexcept;
    Step step_to(const wire::Packet& packet) const noexcept;
    bool begin(const Fragment& fragment) noexcept;
    bool move_to_next_buffer(const Fragment& fragment) noexcept;

    BufferState* buffer_ = nullptr;
    std::uint64_t used_ = 0, size_, longest_ = 0;
    wire::Psn next_psn_;
    bool packed_;
    bool stuck_ = false;         ///< the last PSN was the same as the one before
    bool on_probation_ = false;  ///< the buffer began after a pause, and the next pause may prove it aligned
    Outlet& outlet_;
    Sender sender_;
    Fingerprints fingerprints_;

    const StreamConfig& config_;
    wire::Psn origin_;  ///< where the sender may begin again
    bool started_ = false, paused_ = false;
    bool boundary_ = false;  ///< an acquisition ended with the last message
};

}  // namespace rocerx::placement
