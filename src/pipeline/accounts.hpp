// The ledger: where every frame's fate is written down, shown to the tap and published to other threads.
#pragma once

#include <atomic>
#include <bit>

#include "pipeline/setup.hpp"

namespace rocerx::pipeline {

class Accounts {
public:
    Accounts(Tap* tap, bool tap_all) noexcept : tap_{tap}, tap_all_{tap && tap_all} {}

    /// Frames came in, or were held and are about to be settled. Counted apart from their fates, so that the balance
    /// of the ledger is a real check.
    void enter(std::uint64_t frames) noexcept { ledger_.frames += frames; }
    /// A frame's fate is left open, or to another pipeline.
    void hold() noexcept { --ledger_.frames; }

    void accept(const wire::Frame& frame, const StreamConfig& stream) noexcept {
        ++ledger_.accepted;
        show_accepted(frame, stream);
    }
    void show_accepted(const wire::Frame& frame, const StreamConfig& stream) noexcept {
        if (tap_all_) [[unlikely]]
            tap_->observe(frame, {.stream = &stream});
    }
    /// For frames of streaks, which are shown apart.
    void accept_unseen(std::uint64_t frames) noexcept { ledger_.accepted += frames; }
    bool shows_accepted() const noexcept { return tap_all_; }
    void hold_accepted(std::uint64_t frames) noexcept { ledger_.frames -= frames, ledger_.accepted -= frames; }
    void accept_held(std::uint64_t frames) noexcept { enter(frames), ledger_.accepted += frames; }
    void drop_held(std::uint64_t frames, const StreamConfig& stream) noexcept {
        enter(frames);
        ledger_[Drop::incomplete_message] += frames;
        if (tap_ && frames) tap_->abandoned(stream, frames, Drop::incomplete_message);
    }

    void control(const wire::Frame& frame, const StreamConfig* stream = nullptr) noexcept {
        ++ledger_.control;
        if (tap_all_) tap_->observe(frame, {.outcome = Outcome::control, .stream = stream});
    }

    void drop(const wire::Frame& frame, Drop reason, const StreamConfig* stream = nullptr) noexcept {
        ++ledger_[reason];
        if (tap_) tap_->observe(frame, {Outcome::dropped, reason, stream});
    }
    void drop(const wire::Frame& frame, const Verdict& verdict) noexcept {
        ++ledger_[verdict.reason];
        if (tap_) tap_->observe(frame, verdict);
    }

    // A sequence lock: a locked instruction here would wait for the streaming stores to drain.
    void publish() noexcept {
        const std::uint64_t version = version_.load(std::memory_order_relaxed);
        version_.store(version + 1, std::memory_order_relaxed);
        const auto words = std::bit_cast<Words>(ledger_);
        for (std::size_t i = 0; i < words.size(); ++i) published_[i].store(words[i], std::memory_order_release);
        version_.store(version + 2, std::memory_order_release);
    }

    /// Any thread.
    Ledger published() const noexcept {
        for (Words words;;) {
            const std::uint64_t version = version_.load(std::memory_order_acquire);
            for (std::size_t i = 0; i < words.size(); ++i) words[i] = published_[i].load(std::memory_order_acquire);
            if (version % 2 == 0 && version == version_.load(std::memory_order_relaxed))
                return std::bit_cast<Ledger>(words);
        }
    }

private:
    using Words = std::array<std::uint64_t, sizeof(Ledger) / sizeof(std::uint64_t)>;

    Tap* tap_;
    bool tap_all_;
    Ledger ledger_;
    alignas(64) std::atomic<std::uint64_t> version_{0};
    std::array<std::atomic<std::uint64_t>, std::tuple_size_v<Words>> published_{};
};

}  // namespace rocerx::pipeline
