#include "dpdk/port_watch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "dpdk/compat.hpp"
#include "dpdk/messages.hpp"

namespace rocerx::dpdk {
namespace {

constexpr std::chrono::milliseconds refresh_interval{500};
/// Pause frames, LLDP and floods to other hosts also end in the NIC, but not this many between two looks.
constexpr std::uint64_t background_packets = 100;

CounterValues extended_counters(std::uint16_t port) {
    const int count = rte_eth_xstats_get_names(port, nullptr, 0);
    if (count <= 0) return {};
    std::vector<rte_eth_xstat_name> names(count);
    std::vector<rte_eth_xstat> values(count);
    if (rte_eth_xstats_get_names(port, names.data(), count) != count) return {};
    if (rte_eth_xstats_get(port, values.data(), count) != count) return {};
    CounterValues counters;
    for (const auto& [id, value] : values) counters[names.at(id).name] = value;
    return counters;
}

std::uint64_t minus(std::uint64_t a, std::uint64_t b) { return a > b ? a - b : 0; }

}  // namespace

PortWatch::PortWatch(const Port& port) : port_{port} { refresh(); }

void PortWatch::read_basic() {
    rte_eth_stats stats{};
    if (rte_eth_stats_get(port_.id(), &stats) != 0) return;
    latest_["ipackets"] = stats.ipackets;
    latest_["imissed"] = stats.imissed;
    latest_["ierrors"] = stats.ierrors;
    latest_["rx_nombuf"] = stats.rx_nombuf;
    if (!first_.contains("ipackets")) first_.insert(latest_.begin(), latest_.end());
}

void PortWatch::refresh() {
    auto values = extended_counters(port_.id());
    // mlx5 passes on neither the oversize frames nor what the RDMA engine took.
    const Device& device = port_.plan().device;
    if (device.kind == DeviceKind::bifurcated) values.merge(interface_counters(device.interface));
    // A counter that could not be read keeps its last value, and one read for the first time counts from here.
    first_.insert(values.begin(), values.end());
    values.merge(latest_);
    latest_ = std::move(values);
    read_basic();
    refreshed_ = std::chrono::steady_clock::now();
}

std::uint64_t PortWatch::since_start(std::string_view name) const {
    const auto first = first_.find(name), latest = latest_.find(name);
    return first == first_.end() || latest == latest_.end() ? 0 : minus(latest->second, first->second);
}

/// The per-priority counters break the total down, but not every firmware has both.
std::uint64_t PortWatch::phy_discards() const {
    std::uint64_t by_priority = 0;
    for (int priority = 0; priority < 8; ++priority)
        for (const char* cause : {"buf", "cong"})
            by_priority += since_start(fmt::format("rx_prio{}_{}_discard_packets", priority, cause));
    return std::max(by_priority, since_start("rx_phy_discard_packets"));
}

PortCounters PortWatch::counters() {
    if (std::chrono::steady_clock::now() - refreshed_ > refresh_interval) {
        refresh();
    } else {
        read_basic();
    }
    return {.imissed = since_start("imissed"),
            .rx_nombuf = since_start("rx_nombuf"),
            .ierrors = since_start("ierrors") + since_start("rx_phy_crc_errors"),
            .oversize = since_start("rx_oversize_pkts_phy") + since_start("rx_oversize_errors"),
            .phy_discards = phy_discards()};
}

void PortWatch::watch(const Log& log) {
    refresh();
    watch_link(log);
    if (port_.plan().device.kind == DeviceKind::bifurcated) watch_withheld(log);
    if (const auto oversize = counters().oversize; oversize && !std::exchange(told_oversize_, true))
        tell(log, Severity::warning, port_.plan().config.name,
             fmt::format("the NIC dropped {} frames longer than its MTU of {}; raise the port's `mtu`", oversize,
                         port_.plan().mtu));
}

void PortWatch::watch_link(const Log& log) {
    const auto speed = port_.link_speed();
    const auto was_up = std::exchange(link_was_up_, speed.has_value());
    // That a virtual port is up from the start is no news.
    if (was_up == link_was_up_ || (!was_up && speed == 0U)) return;
    const std::string& name = port_.plan().config.name;
    if (!speed) return tell(log, Severity::warning, name, "the link is down");
    tell(log, Severity::info, name,
         *speed ? fmt::format("the link is up at {:g} Gb/s", *speed / 1e3) : "the link is up");
}

void PortWatch::watch_withheld(const Log& log) {
    const auto growth = [](std::uint64_t& last, std::uint64_t now) { return minus(now, std::exchange(last, now)); };
    const PortCounters lost = counters();
    const std::uint64_t explained = since_start("rx_unicast_packets") + since_start("rx_multicast_packets") +
                                    since_start("rx_broadcast_packets") + lost.phy_discards + lost.oversize;
    const auto received = growth(received_, since_start("ipackets") + lost.imissed);
    const auto to_rdma =
        growth(to_rdma_, since_start("rx_vport_rdma_unicast_packets") + since_start("rx_vport_rdma_multicast_packets"));
    const auto unexplained = growth(unexplained_, minus(since_start("rx_phy_packets"), explained));
    // The counters are not read at one instant, so busy kernel traffic leaves a small share unexplained.
    const auto noise = background_packets + growth(arrived_, since_start("rx_phy_packets")) / 10;
    if (received || told_withheld_ || (!to_rdma && unexplained < noise)) return;

    const PortConfig& config = port_.plan().config;
    if (config.udp_port != roce_udp_port && config.udp_port != 0) return;  // RoCE is on for others' sake
    told_withheld_ = true;
    tell(log, Severity::warning, config.name,
         fmt::format("{} packets reached the NIC and none reached us: {}. Turn RoCE off (devlink dev param set pci/{} "
                     "name enable_roce value false cmode driverinit; devlink dev reload pci/{}), or send to another "
                     "UDP port",
                     std::max(to_rdma, unexplained),
                     to_rdma ? "its RDMA engine takes them"
                             : "its RDMA engine takes them, unless they are sent to a wrong MAC address",
                     port_.plan().device.name, port_.plan().device.name));
}

}  // namespace rocerx::dpdk
