#include "dpdk/interrupt_gate.hpp"

#include <rte_alarm.h>

#include <rocerx/error.hpp>
#include <utility>

namespace rocerx::dpdk {
namespace {

constexpr std::chrono::milliseconds parked_time{10};
constexpr std::uint64_t free_microseconds = 50;

}  // namespace

std::shared_ptr<InterruptGate> InterruptGate::shared() {
    static std::mutex mutex;
    static std::weak_ptr<InterruptGate> current;
    const std::lock_guard lock{mutex};
    auto gate = current.lock();
    if (!gate) current = gate = std::shared_ptr<InterruptGate>{new InterruptGate};
    return gate;
}

InterruptGate::InterruptGate() {
    std::unique_lock lock{mutex_};
    if (rte_eal_alarm_set(1, on_alarm, this) != 0) throw Error{"cannot set an alarm on DPDK's interrupt thread"};
    changed_.wait(lock, [this] { return entered_; });
}

InterruptGate::~InterruptGate() {
    std::unique_lock lock{mutex_};
    closing_ = true;
    changed_.notify_all();
    changed_.wait(lock, [this] { return left_; });
}

void InterruptGate::on_alarm(void* gate) noexcept { static_cast<InterruptGate*>(gate)->park(); }

void InterruptGate::park() noexcept {
    std::unique_lock lock{mutex_};
    if (std::exchange(entered_, true)) bursts_.unlock();
    changed_.notify_all();
    const bool closing = changed_.wait_for(lock, parked_time, [this] { return closing_; });
    if (!closing) {
        lock.unlock();
        bursts_.lock();
        if (rte_eal_alarm_set(free_microseconds, on_alarm, this) == 0) return;
        bursts_.unlock();
        lock.lock();
    }
    left_ = true;
    changed_.notify_all();
}

}  // namespace rocerx::dpdk
