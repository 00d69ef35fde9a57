#include "dpdk/device.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <rocerx/error.hpp>

#include "dpdk/compat.hpp"
#include "dpdk/interface.hpp"
#include "dpdk/messages.hpp"

namespace rocerx::dpdk {
namespace {

std::string name_of(std::uint16_t id) {
    char name[RTE_ETH_NAME_MAX_LEN] = "";
    rte_eth_dev_get_name_by_port(id, name);
    return name;
}

/// lspci shows an address without its domain, and people type it in either case.
bool is_called(const std::string& actual, std::string wanted) {
    if (actual == wanted) return true;
    for (char& letter : wanted) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return actual == wanted || actual == "0000:" + wanted;
}

std::uint16_t find_id(const std::string& wanted) {
    std::vector<std::string> names;
    std::uint16_t last = 0;
    for (std::uint16_t id = 0; id < RTE_MAX_ETHPORTS; ++id) {
        if (!rte_eth_dev_is_valid_port(id)) continue;
        names.push_back(name_of(last = id));
        if (is_called(names.back(), wanted)) return id;
    }
    if (names.empty())
        throw ConfigError{
            "DPDK found no port. Name one with the EAL's -a PCI_ADDRESS or --vdev, and check that its driver is "
            "installed and that you may use it"};
    if (!wanted.empty())
        throw ConfigError{fmt::format("DPDK has no port '{}'; it has {}", wanted, fmt::join(names, ", "))};
    if (names.size() > 1)
        throw ConfigError{fmt::format("DPDK found several ports ({}). Choose one with the EAL's -a, or as `device`",
                                      fmt::join(names, ", "))};
    return last;
}

DeviceKind kind_of(const Device& device) {
    if (device.driver.find("mlx") != std::string::npos) return DeviceKind::bifurcated;
    if (device.driver == "net_af_packet") return DeviceKind::af_packet;
    // A virtual device's name begins with its driver's, or with that name's old form.
    const bool is_virtual = device.name.starts_with("net_") || device.name.starts_with("eth_");
    return is_virtual ? DeviceKind::software : DeviceKind::exclusive;
}

std::uint32_t af_packet_slot(const std::string& arguments) {
    constexpr std::string_view key = "framesz=";
    const auto at = arguments.rfind(key);
    return at == std::string::npos ? 2048 : std::strtoul(&arguments[at + key.size()], nullptr, 10);
}

void require_eal() {
    if (rte_lcore_count() == 0) throw Error{"no DPDK EAL runs: make a rocerx::Eal, or call rte_eal_init, first"};
}

}  // namespace

Device find_device(const std::string& name) {
    require_eal();
    Device device{.id = find_id(name)};
    device.name = name_of(device.id);
    rte_eth_dev_info info{};
    check(rte_eth_dev_info_get(device.id, &info), device.name, "read what the device can do");
    rte_ether_addr mac{};
    check(rte_eth_macaddr_get(device.id, &mac), device.name, "read the MAC address");
    std::uint16_t mtu = 0;
    check(rte_eth_dev_get_mtu(device.id, &mtu), device.name, "read the MTU");

    device.driver = info.driver_name;
    device.arguments = compat::device_arguments(info.device);
    device.kind = kind_of(device);
    device.numa_node = device.is_virtual() ? -1 : rte_eth_dev_socket_id(device.id);
    device.interface = info.if_index;
    std::ranges::copy(mac.addr_bytes, device.mac.begin());
    // memif offers many queues, but a queue that its peer lacks is not safe to poll.
    const bool single = device.driver == "net_memif";
    device.max_rx_queues = single ? 1 : info.max_rx_queues;
    device.max_tx_queues = single ? 1 : info.max_tx_queues;
    device.min_descriptors = std::max<unsigned>(info.rx_desc_lim.nb_min, 1);
    device.max_descriptors = std::min<unsigned>(info.rx_desc_lim.nb_max, device.max_descriptors);
    // mlx5 reports 1500 whatever the kernel has set.
    device.mtu = interface_mtu(device.interface).value_or(mtu);
    device.max_mtu = std::min<std::uint32_t>(info.max_mtu, info.max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
    if (device.kind == DeviceKind::af_packet) device.slot_size = af_packet_slot(device.arguments);
    device.rss = info.flow_type_rss_offloads & RTE_ETH_RSS_IP;
    device.timestamps = info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_TIMESTAMP;
    device.bth_item = compat::bth_item.has_value();
    return device;
}

std::vector<Lcore> find_lcores() {
    require_eal();
    std::vector<Lcore> lcores;
    unsigned id = 0;
    RTE_LCORE_FOREACH(id) {
        const bool main = id == rte_get_main_lcore();
        lcores.push_back(
            {id, static_cast<int>(rte_lcore_to_socket_id(id)), main, !main && rte_eal_get_lcore_state(id) == RUNNING});
        const rte_cpuset_t cpus = rte_lcore_cpuset(id);
        for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu)
            if (CPU_ISSET(cpu, &cpus)) lcores.back().cpus.push_back(cpu);
    }
    return lcores;
}

}  // namespace rocerx::dpdk
