// A stream's way out: copies payloads into its buffers, hands those over, and counts both.
#pragma once

#include <atomic>
#include <cstring>
#include <rocerx/counters.hpp>

#include "kernels/streak.hpp"
#include "placement/buffer_state.hpp"
#include "placement/fragment.hpp"

namespace rocerx::placement {

/// Adds to a counter that only this thread writes and any thread reads.
inline void count(std::uint64_t& counter, std::uint64_t amount = 1) noexcept {
    std::atomic_ref{counter}.store(counter + amount, std::memory_order_relaxed);
}

class Outlet {
public:
    /// `streaming` stores bypass the cache, which pays only if the buffers would not stay in it.
    Outlet(BufferQueue& queue, const kernels::Kernel& kernel, bool streaming) noexcept
        : kernel_{kernel}, streaming_{streaming}, queue_{queue} {}

    bool streams() const noexcept { return streaming_; }

    void copy(std::uint8_t* to, const std::uint8_t* from, std::size_t size) noexcept {
        if (streaming_) return kernel_.copy(to, from, size, streak);
        std::memcpy(to, from, size);
    }

    /// Copies the fragment and returns its packet's ICRC.
    [[gnu::always_inline]] std::uint32_t icrc_and_copy(std::uint8_t* to, const Fragment& fragment,
                                                       const std::uint8_t* next_frame) noexcept {
        const kernels::Covered covered = fragment.packet.covered();
        if (streaming_) return kernel_.icrc_and_copy(covered, to, fragment.data, fragment.size, streak, next_frame);
        std::memcpy(to, fragment.data, fragment.size);
        return kernel_.icrc(covered);
    }

    /// Completes the copies so far, before their bytes are read or another thread writes next to them.
    void settle() noexcept {
        if (!streaming_) return;
        kernels::flush(streak);
        kernels::fence();
    }

    /// A buffer that begins with this fragment, or null while the application holds them all.
    BufferState* open(const Fragment& fragment) noexcept {
        BufferState* buffer = queue_.acquire();
        if (!buffer) return nullptr;
        buffer->info().first_time = buffer->info().last_time = fragment.time;
        buffer->info().first_psn = fragment.packet.psn().value();
        buffer->info().sender = fragment.packet.sender();
        return buffer;
    }

    /// Records what is unusual about a fragment. Those that go the fast way have nothing of the kind.
    void note_oddities(BufferState& buffer, const Fragment& fragment) noexcept {
        buffer.info().several_senders |= buffer.info().sender != fragment.packet.sender();
        buffer.info().flagged += fragment.flagged;
        count(counters.flagged, fragment.flagged);
    }

    void count_messages(BufferState& buffer, std::uint64_t messages, std::uint64_t bytes, Time time) noexcept {
        buffer.info().messages += messages;
        buffer.info().last_time = time;
        count(counters.messages, messages);
        count(counters.bytes, bytes);
    }

    /// Accounts for buffers of which nothing was placed.
    void skip(std::uint64_t buffers, std::uint64_t missing_in_each) noexcept {
        sequence_ += buffers;
        count(counters.missing, buffers * missing_in_each);
    }

    void deliver(BufferState& buffer, CloseReason reason, std::uint64_t missing) noexcept {
        settle();
        buffer.info().sequence = sequence_++;
        buffer.info().closed = reason;
        count(counters.missing, missing);
        count(counters.buffers);
        queue_.deliver(buffer);
    }

private:
    const kernels::Kernel& kernel_;
    bool streaming_;
    BufferQueue& queue_;
    std::uint64_t sequence_ = 0;

public:
    StreamCounters counters;
    kernels::Streak streak;  ///< its Carry serves all copies
};

}  // namespace rocerx::placement
