// The thread that turns what the lcores count and queue into log lines.
#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "receiver/doorbell.hpp"
#include "receiver/source.hpp"

namespace rocerx::receiver {

class Monitor {
public:
    /// `drops` is null if the source drains it itself.
    Monitor(const Config& config, Source& source, diagnose::DropWatch* drops, Log log);
    /// Takes a last look, so destroy it after the source has delivered everything.
    ~Monitor();

private:
    void run() noexcept;
    /// True if more is waiting.
    bool look(bool at_counters) noexcept;
    void warn_of_stuck_senders();

    const Config& config_;
    Source& source_;
    diagnose::DropWatch* drops_;
    Log log_;
    std::vector<bool> warned_;  ///< of each stream

    std::atomic<bool> stopping_{false};
    Doorbell bell_;
    std::thread thread_;
};

}  // namespace rocerx::receiver
