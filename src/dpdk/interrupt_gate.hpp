// Keeps DPDK's interrupt thread and a port's bursts apart.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <shared_mutex>

namespace rocerx::dpdk {

/// When a memif peer leaves, the driver unmaps the rings from the interrupt thread, even under a burst that is reading
/// them, and it offers no hook. So that thread is parked in an alarm callback, and let out briefly every few
/// milliseconds while the bursts wait. memif pushes back meanwhile, so nothing is lost.
class InterruptGate {
public:
    /// There is one interrupt thread, so ports share one gate. The EAL must outlive it. Throws Error.
    static std::shared_ptr<InterruptGate> shared();
    ~InterruptGate();

    /// The interrupt thread stays parked for as long as the result lives. Free if there is no gate.
    [[nodiscard]] static std::shared_lock<std::shared_mutex> hold(InterruptGate* gate) noexcept {
        if (!gate) [[likely]]
            return {};
        return std::shared_lock{gate->bursts_};
    }

private:
    InterruptGate();
    static void on_alarm(void* gate) noexcept;
    void park() noexcept;

    std::shared_mutex bursts_;  ///< the interrupt thread owns it whenever it is not parked
    std::mutex mutex_;
    std::condition_variable changed_;
    bool entered_ = false, closing_ = false, left_ = false;
};

}  // namespace rocerx::dpdk
