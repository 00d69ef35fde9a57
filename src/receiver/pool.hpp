// One stream's buffers on their way round: free ring, lcore, full ring, consumer.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <rocerx/receiver.hpp>

#include "dpdk/ring.hpp"
#include "placement/buffer_state.hpp"
#include "receiver/hub.hpp"
#include "receiver/memory.hpp"

namespace rocerx::receiver {

class Pool final : public placement::BufferQueue, public std::enable_shared_from_this<Pool> {
public:
    /// With `waits`, acquire() waits for the consumer instead of failing.
    Pool(std::shared_ptr<Hub> hub, std::size_t index, StreamMemory memory, bool waits);

    // The pipeline's side.
    placement::BufferState* acquire() noexcept override;
    void deliver(placement::BufferState& buffer) noexcept override;

    // The consumers' side; any thread.
    bool has_buffer() const noexcept { return full_.size() > 0; }
    std::optional<Buffer> take();
    Next next(std::chrono::nanoseconds timeout);
    int fd() { return event_.open(); }

    /// Wakes the descriptor, after Hub::ended was set.
    void signal_end() noexcept { event_.ring(); }
    /// No acquire() waits beyond `deadline`. Any thread.
    void stop_waiting(Deadline deadline) noexcept;
    /// How long acquire() has been waiting. Any thread.
    Clock::duration stalled_for() const noexcept;

    Hub& hub() const noexcept { return *hub_; }
    std::size_t index() const noexcept { return index_; }
    const StreamConfig& config() const noexcept { return hub_->config.streams[index_]; }

private:
    void wait_for_release() noexcept;
    void release(placement::BufferState& buffer) noexcept;
    bool has_news() const noexcept { return has_buffer() || hub_->ended; }
    void clear_event() noexcept;

    std::shared_ptr<Hub> hub_;
    std::size_t index_;
    std::shared_ptr<void> memory_;
    std::deque<placement::BufferState> buffers_;
    dpdk::Ring free_, full_;
    EventFd event_;

    const bool waits_;
    std::atomic<std::size_t> lent_{0};  ///< delivered and not yet released; counted only if `waits_`
    std::atomic<Deadline> patience_{never};
    std::atomic<Clock::time_point> stalled_since_{never};
};

/// The one rule for ending a wait, for a stream or for all: buffers first, then the failure or the end.
/// `take` returns a Next, and `sleep` is given the deadline.
template <class Take, class Sleep>
Next await_buffer(const Hub& hub, std::chrono::nanoseconds timeout, const Take& take, const Sleep& sleep) {
    for (std::optional<Deadline> deadline;;) {
        const bool ended = hub.ended;  // read first, so that the last delivery cannot slip in between
        Next next = take();
        if (next) return next;
        if (ended && hub.failure) std::rethrow_exception(hub.failure);
        next.ended = ended;
        if (ended || timeout.count() <= 0 || (deadline && Clock::now() >= *deadline)) return next;
        if (!deadline) deadline = deadline_after(timeout);
        sleep(*deadline);
    }
}

}  // namespace rocerx::receiver
