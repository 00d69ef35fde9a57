// What the EAL offers, as plain values from which a plan is made.
#pragma once

#include <cstdint>
#include <optional>
#include <rocerx/address.hpp>
#include <string>
#include <vector>

namespace rocerx::dpdk {

/// How a device stands to the kernel.
enum class DeviceKind : std::uint8_t {
    exclusive,   ///< a NIC that DPDK alone drives
    bifurcated,  ///< a ConnectX: what no rule takes stays with the kernel
    af_packet,   ///< a copy of all that a kernel interface receives
    software,    ///< any other virtual device
};

struct Device {
    std::uint16_t id = 0;
    std::string name, driver, arguments;
    DeviceKind kind = DeviceKind::software;
    int numa_node = -1;
    unsigned interface = 0;  ///< the kernel's index, or 0
    MacAddress mac{};
    unsigned max_rx_queues = 1, max_tx_queues = 1;
    unsigned min_descriptors = 1, max_descriptors = 32768;
    std::uint32_t mtu = 1500, max_mtu = 1500;
    std::optional<std::uint32_t> slot_size;  ///< of net_af_packet's ring
    bool rss = false, timestamps = false;
    bool bth_item = false;  ///< this DPDK can ask for it; whether the card has it shows when a rule is made

    bool is_virtual() const noexcept { return kind == DeviceKind::af_packet || kind == DeviceKind::software; }
};

struct Lcore {
    unsigned id = 0;
    int numa_node = -1;
    bool main = false, busy = false;
    std::vector<unsigned> cpus;
};

/// The port of that name, or the only one for an empty name. Throws ConfigError, listing the ports that there are.
Device find_device(const std::string& name);

/// Throws Error if no EAL runs.
std::vector<Lcore> find_lcores();

}  // namespace rocerx::dpdk
