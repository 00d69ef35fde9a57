// Which flow rules to ask of a port, as plain values. docs/steering.md explains the plans.
#pragma once

#include <optional>
#include <rocerx/config.hpp>
#include <span>
#include <string>
#include <vector>

#include "dpdk/device.hpp"

namespace rocerx::dpdk {

/// What is unset matches anything.
struct Match {
    bool ipv6 = false;
    std::optional<std::uint16_t> vlan;  ///< an ID or `untagged`
    std::optional<IpAddress> source_ip;
    std::optional<std::uint16_t> source_port, destination_port;
    std::optional<std::uint32_t> qpn;
    auto operator<=>(const Match&) const = default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's
};

enum class Action : std::uint8_t {
    queue,  ///< to queue `target`
    rss,    ///< over queues 0 to `target` - 1, by IP addresses alone, which keeps each sender's frames in order
    jump,   ///< to group `target`
};

struct Rule {
    std::uint32_t group = 0;
    std::uint32_t priority = 0;  ///< 0 wins over 1; some ConnectX cards have no third in group 0
    Match match;
    Action action = Action::queue;
    unsigned target = 0;
};

/// One way to steer. Every one takes all that is sent to the RoCE port, so steering hides nothing from the ledger.
struct Steering {
    std::string name;
    std::vector<Rule> rules;
};

/// A stream, and the queue on which its frames need no hand-off.
struct Destination {
    const StreamConfig* stream;
    unsigned queue;
};

/// The ways to steer, best first. `udp_port` may be 0, for any.
std::vector<Steering> plan_steering(const Device& device, std::uint16_t udp_port, unsigned queues,
                                    std::span<const Destination> destinations);

/// The `flow create` command that makes this rule in dpdk-testpmd.
std::string testpmd_command(std::uint16_t port, const Rule& rule);

}  // namespace rocerx::dpdk
