#include "receiver/doorbell.hpp"

#include <fmt/core.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <rocerx/error.hpp>

namespace rocerx::receiver {
namespace {

timespec to_timespec(std::chrono::nanoseconds time) noexcept {
    constexpr std::int64_t second = 1'000'000'000;
    const auto count = std::max<std::int64_t>(time.count(), 0);
    return {count / second, count % second};
}

}  // namespace

Deadline deadline_after(std::chrono::nanoseconds timeout) noexcept {
    const auto now = Clock::now();
    return timeout < never - now ? now + std::max(timeout, Clock::duration::zero()) : never;
}

void Doorbell::wake(Channels channels) noexcept {
    ++rings_;
    syscall(SYS_futex, &rings_, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, nullptr, nullptr, channels);
}

void Doorbell::sleep(Channels channel, std::uint32_t seen, Deadline deadline) noexcept {
    const timespec until = to_timespec(deadline.time_since_epoch());  // both count CLOCK_MONOTONIC
    syscall(SYS_futex, &rings_, FUTEX_WAIT_BITSET_PRIVATE, seen, deadline == never ? nullptr : &until, nullptr,
            channel);
}

EventFd::~EventFd() {
    if (is_open()) close(fd_);
}

int EventFd::open() {
    if (is_open()) return fd_;
    const int made = eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK);
    if (made < 0) throw Error{fmt::format("cannot make a stream's descriptor: {}", std::strerror(errno))};
    int none = -1;
    if (!fd_.compare_exchange_strong(none, made)) close(made);
    return fd_;
}

void EventFd::ring() noexcept {
    if (is_open() && armed_.exchange(false)) eventfd_write(fd_, 1);
}

void EventFd::clear() noexcept {
    eventfd_t count = 0;
    eventfd_read(fd_, &count);
    armed_.exchange(true);  // a read too, which shows this thread the news of every earlier ring()
}

void EventFd::sleep(Deadline deadline) const noexcept {
    pollfd watched{.fd = fd_, .events = POLLIN};
    const timespec left = to_timespec(deadline - Clock::now());
    ppoll(&watched, 1, deadline == never ? nullptr : &left, nullptr);
}

}  // namespace rocerx::receiver
