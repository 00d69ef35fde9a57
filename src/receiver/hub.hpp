// What the streams of one receiver share. It lives as long as any of them.
#pragma once

#include <atomic>
#include <exception>
#include <rocerx/config.hpp>
#include <shared_mutex>

#include "receiver/doorbell.hpp"

namespace rocerx::receiver {

class Source;

struct Hub {
    explicit Hub(Config settings) : config{std::move(settings)} {}

    Doorbell delivered;
    Doorbell released;  ///< only a replay waits for it

    const Config config;

    std::atomic<bool> ended{false};  ///< nothing more will be delivered
    std::exception_ptr failure;      ///< set before `ended`

    std::shared_mutex source_mutex;
    Source* source = nullptr;  ///< null once the receiver is gone
};

}  // namespace rocerx::receiver
