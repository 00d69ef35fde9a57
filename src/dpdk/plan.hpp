// What a run will do, computed from the configuration and from what the EAL offers. Nothing here calls DPDK.
#pragma once

#include <string>
#include <vector>

#include "dpdk/device.hpp"
#include "dpdk/engine.hpp"
#include "dpdk/steering.hpp"

namespace rocerx::dpdk {

struct PortPlan {
    PortConfig config;  ///< with a name, and with the descriptors and timestamps that the device allows
    Device device;
    unsigned rx_queues = 1, tx_queues = 1;
    std::uint32_t mtu = 0;         ///< to set, if above the device's
    std::uint32_t frame_size = 0;  ///< what one mbuf holds
    unsigned mbufs = 0;
    int numa_node = -1;
    std::vector<Steering> steering;
    std::vector<IpAddress> groups;
    std::vector<std::string> warnings;
};

/// One pipeline: the streams of one port on one lcore.
struct LanePlan {
    std::size_t port = 0;
    unsigned index = 0;  ///< among its port's lanes; also its queue, where the port has that many
    Lcore lcore;
    std::vector<std::size_t> streams;
    std::vector<Lcore> helpers;
};

struct Plan {
    std::vector<PortPlan> ports;
    std::vector<LanePlan> lanes;  ///< port by port
    bool host_polls = false;
};

/// Sizes a port with `lanes` pipelines for packets of up to `mtu`. Throws ConfigError if the device cannot serve.
PortPlan plan_port(const PortConfig& config, const Device& device, std::uint32_t mtu, unsigned lanes,
                   std::span<const Destination> destinations = {});

/// `devices` has one entry for each of ports_of(config). Throws ConfigError.
Plan make_plan(const Config& config, const EngineOptions& options, const std::vector<Device>& devices,
               const std::vector<Lcore>& lcores);

/// Where the plan's lcores run, in order.
std::vector<unsigned> cpus_of(const Plan& plan);

std::string describe(const Plan& plan, const Config& config);

}  // namespace rocerx::dpdk
