// Lets threads sleep until another has news, at no cost to that thread while nobody sleeps.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace rocerx::receiver {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
inline constexpr Deadline never = Deadline::max();

/// Saturates, so that any timeout can be passed.
Deadline deadline_after(std::chrono::nanoseconds timeout) noexcept;

/// One futex with 32 channels, so that one system call wakes both a stream's own waiters and those of any stream.
class Doorbell {
public:
    using Channels = std::uint32_t;
    static constexpr Channels all_channels = ~Channels{0}, any_stream = Channels{1} << 31;
    /// Streams that share a channel only wake each other needlessly.
    static constexpr Channels of_stream(std::size_t index) noexcept { return Channels{1} << index % 31; }

    /// Call it after publishing the news.
    void ring(Channels channels) noexcept {
        // Reading by a write orders this against a sleeper's arming: either it sees the news, or we see it.
        if (armed_.fetch_and(~channels) & channels) wake(channels);
    }

    /// Sleeps until `ready()` is true or the deadline has passed.
    template <class Ready>
    void wait(Channels channel, Deadline deadline, const Ready& ready) {
        while (!ready() && Clock::now() < deadline) {
            const std::uint32_t seen = rings_.load();
            armed_.fetch_or(channel);
            if (ready()) return;
            sleep(channel, seen, deadline);
        }
    }

private:
    void wake(Channels channels) noexcept;
    void sleep(Channels channel, std::uint32_t seen, Deadline deadline) noexcept;

    alignas(64) std::atomic<Channels> armed_{0};
    std::atomic<std::uint32_t> rings_{0};
};

/// The same for a sleeper in poll or epoll.
class EventFd {
public:
    EventFd() = default;
    EventFd(const EventFd&) = delete;
    EventFd& operator=(const EventFd&) = delete;
    ~EventFd();

    /// Makes the descriptor on the first call. It starts out readable, as there may be older news.
    int open();
    bool is_open() const noexcept { return fd_.load() >= 0; }

    /// Call it after publishing the news. Only the first after a clear() makes a system call.
    void ring() noexcept;
    /// Look for news once more after this, and ring if there is any.
    void clear() noexcept;
    void sleep(Deadline deadline) const noexcept;

private:
    std::atomic<int> fd_{-1};
    std::atomic<bool> armed_{false};
};

}  // namespace rocerx::receiver
