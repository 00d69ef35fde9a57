// A plan in words, for a dry run.
#include <fmt/format.h>

#include "dpdk/interface.hpp"
#include "dpdk/plan.hpp"
#include "dpdk/sizing.hpp"

namespace rocerx::dpdk {
namespace {

std::string node_text(int node) { return node < 0 ? "any NUMA node" : fmt::format("NUMA node {}", node); }

double megabytes(std::uint64_t bytes) { return static_cast<double>(bytes) / 1e6; }

std::string port_text(const PortPlan& port) {
    const Device& device = port.device;
    std::string text = fmt::format("port {}: device {}, driver {}, MAC {:02x}, {}\n", port.config.name, device.name,
                                   device.driver, fmt::join(device.mac, ":"), node_text(port.numa_node));
    if (device.interface) text += fmt::format("  kernel interface: {}\n", interface_name(device.interface));
    if (port.mtu > device.mtu) text += fmt::format("  MTU: {}, raised from {}\n", port.mtu, device.mtu);
    if (port.mtu == device.mtu) text += fmt::format("  MTU: {}\n", port.mtu);
    text += fmt::format("  queues: {} receive of {} descriptors, {} transmit\n", port.rx_queues,
                        port.config.rx_descriptors, port.tx_queues);
    text += fmt::format("  pool: {} mbufs for frames of {} bytes, {:.1f} MB\n", port.mbufs, port.frame_size,
                        megabytes(pool_bytes(port.mbufs, port.frame_size)));
    for (const auto& group : port.groups) text += fmt::format("  multicast group: {}\n", group.to_string());
    return text;
}

std::string lane_text(const Plan& plan, const LanePlan& lane, const Config& config) {
    const PortPlan& port = plan.ports[lane.port];
    std::string text = lane.index < port.rx_queues ? fmt::format("  queue {}: ", lane.index) : "  by hand-off: ";
    text += plan.host_polls ? "polled by the host program"
                            : fmt::format("lcore {} on {}", lane.lcore.id, node_text(lane.lcore.numa_node));
    for (const Lcore& helper : lane.helpers) text += fmt::format(", helped by lcore {}", helper.id);
    text += lane.streams.empty() ? ", only listening\n" : "\n";
    for (const auto index : lane.streams) {
        const StreamConfig& stream = config.streams[index];
        text += fmt::format("    stream {}: QPN {:#x}, {} buffers of {} bytes\n", stream.name, stream.qpn,
                            stream.buffers, stream.buffer_bytes());
    }
    return text;
}

std::string steering_text(const PortPlan& port) {
    std::string text;
    if (port.device.kind == DeviceKind::bifurcated)
        text += fmt::format("  before the port starts:\n    flow isolate {} 1\n", port.device.id);
    for (const auto& steering : port.steering) {
        text +=
            fmt::format("  {} {}:\n", &steering == &port.steering.front() ? "steering" : "if refused,", steering.name);
        for (const auto& rule : steering.rules) text += "    " + testpmd_command(port.device.id, rule) + "\n";
    }
    return text + "  if refused, with no rule: frames are sorted in software\n";
}

}  // namespace

std::string describe(const Plan& plan, const Config& config) {
    std::string text;
    std::uint64_t pools = 0, buffers = 0;
    for (std::size_t i = 0; i < plan.ports.size(); ++i) {
        const PortPlan& port = plan.ports[i];
        text += port_text(port);
        for (const auto& lane : plan.lanes)
            if (lane.port == i) text += lane_text(plan, lane, config);
        text += steering_text(port);
        pools += pool_bytes(port.mbufs, port.frame_size);
    }
    for (const auto& stream : config.streams) buffers += stream.buffers * stream.buffer_bytes();
    return text + fmt::format("memory: {:.1f} MB of buffers, {:.1f} MB of pools in the EAL's memory\n",
                              megabytes(buffers), megabytes(pools));
}

}  // namespace rocerx::dpdk
