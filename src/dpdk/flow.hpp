// Steering rules as rte_flow calls.
#pragma once

#include <optional>
#include <string>

#include "dpdk/steering.hpp"

namespace rocerx::dpdk {

struct Refusal {
    int error;  ///< an errno; ENOSYS if the driver has no rte_flow at all
    std::string cause;
};

/// The port must be started. The rule lasts until the port's rules are flushed.
std::optional<Refusal> create_rule(std::uint16_t port, const Rule& rule);

/// The port must be stopped.
std::optional<Refusal> set_isolation(std::uint16_t port, bool isolated);

}  // namespace rocerx::dpdk
