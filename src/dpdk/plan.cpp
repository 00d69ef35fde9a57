#include "dpdk/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <rocerx/error.hpp>
#include <set>

#include "dpdk/interface.hpp"
#include "dpdk/sizing.hpp"

namespace rocerx::dpdk {
namespace {

/// Gives streams their lcores: those that they name, or else the least loaded one near their port.
class LcoreChooser {
public:
    LcoreChooser(const Config& config, const EngineOptions& options, const std::vector<Lcore>& lcores)
        : all_{lcores}, allowed_{options.lcores} {
        for (const unsigned id : allowed_) candidates_.push_back(named(id, "the receiver's options"));
        for (const Lcore& lcore : all_)
            if (allowed_.empty() && !lcore.main && !lcore.busy) candidates_.push_back(lcore);
        if (candidates_.empty()) candidates_.push_back(*std::ranges::find_if(all_, &Lcore::main));
        for (const auto& stream : config.streams) {
            if (stream.lcores.empty()) continue;
            ++load_[stream.lcores.front()];
            helpers_.insert(stream.lcores.begin() + 1, stream.lcores.end());
        }
    }

    Lcore named(unsigned id, const std::string& by) const {
        const auto refuse = [&](std::string_view why) {
            return ConfigError{fmt::format("{}: lcore {} {}", by, id, why)};
        };
        const auto lcore = std::ranges::find(all_, id, &Lcore::id);
        if (lcore == all_.end()) throw refuse("is not one of the EAL's; add it to -l or --lcores");
        if (!allowed_.empty() && std::ranges::find(allowed_, id) == allowed_.end())
            throw refuse(fmt::format("is not among those given to the receiver ({})", fmt::join(allowed_, ", ")));
        if (lcore->busy) throw refuse("is running something else");
        return *lcore;
    }

    Lcore any(int numa_node) {
        const auto cost = [&](const Lcore& lcore) {
            return std::tuple{numa_node >= 0 && lcore.numa_node != numa_node, helpers_.contains(lcore.id),
                              load_[lcore.id]};
        };
        const Lcore& best = *std::ranges::min_element(candidates_, {}, cost);
        ++load_[best.id];
        return best;
    }

private:
    const std::vector<Lcore>& all_;
    const std::vector<unsigned>& allowed_;
    std::vector<Lcore> candidates_;
    std::set<unsigned> helpers_;
    std::map<unsigned, unsigned> load_;
};

/// A multicast frame reaches one pipeline, so the streams of a group stay together: on the lcore that any names.
std::map<IpAddress, Lcore> named_group_lcores(const Config& config, std::size_t port, const LcoreChooser& chooser) {
    std::map<IpAddress, Lcore> by_group;
    for (const auto index : streams_on(config, port)) {
        const StreamConfig& stream = config.streams[index];
        if (!stream.multicast_group || stream.lcores.empty()) continue;
        const Lcore named = chooser.named(stream.lcores.front(), "stream " + stream.name);
        const Lcore& shared = by_group.emplace(*stream.multicast_group, named).first->second;
        if (shared.id != named.id)
            throw ConfigError{fmt::format("stream {}: group {} is received on lcore {}; put all its streams there",
                                          stream.name, stream.multicast_group->to_string(), shared.id)};
    }
    return by_group;
}

/// The lanes of one port, in the order of their lcores. A port with no stream has one, which listens.
std::vector<LanePlan> plan_lanes(const Config& config, std::size_t port, int numa_node, LcoreChooser& chooser) {
    std::map<unsigned, LanePlan> by_lcore;
    auto by_group = named_group_lcores(config, port, chooser);
    const auto lane_on = [&](const Lcore& lcore) -> LanePlan& {
        return by_lcore.try_emplace(lcore.id, LanePlan{.port = port, .lcore = lcore}).first->second;
    };
    for (const auto index : streams_on(config, port)) {
        const StreamConfig& stream = config.streams[index];
        std::vector<Lcore> lcores;
        for (const unsigned id : stream.lcores) lcores.push_back(chooser.named(id, "stream " + stream.name));
        const auto group = stream.multicast_group ? by_group.find(*stream.multicast_group) : by_group.end();
        if (lcores.empty()) lcores.push_back(group != by_group.end() ? group->second : chooser.any(numa_node));
        if (stream.multicast_group) by_group.emplace(*stream.multicast_group, lcores.front());

        LanePlan& lane = lane_on(lcores.front());
        lane.streams.push_back(index);
        for (const Lcore& helper : std::span{lcores}.subspan(1))
            if (std::ranges::find(lane.helpers, helper.id, &Lcore::id) == lane.helpers.end())
                lane.helpers.push_back(helper);
    }
    if (by_lcore.empty()) lane_on(chooser.any(numa_node));

    std::vector<LanePlan> lanes;
    for (auto& [id, lane] : by_lcore) {
        lane.index = lanes.size();
        lanes.push_back(std::move(lane));
    }
    return lanes;
}

void size_af_packet(PortPlan& plan, std::uint32_t mtu) {
    constexpr unsigned slot_header = 66;  // the kernel's, ahead of the frame
    const std::uint32_t slot = plan.device.slot_size.value_or(0);
    if (slot < slot_header + std::min(wire::ethernet_size + wire::vlan_tag_size + mtu, wire::max_frame_size))
        throw ConfigError{fmt::format(
            "port {}: with framesz={}, net_af_packet would cut frames short. Give its --vdev framesz={},blocksz={}",
            plan.config.name, slot, af_packet_slot_size, af_packet_block_size)};
    if (plan.device.max_rx_queues > plan.rx_queues)
        throw ConfigError{
            fmt::format("port {}: the kernel spreads frames over all qpairs, and {} would go unread. "
                        "Give its --vdev qpairs={}",
                        plan.config.name, plan.device.max_rx_queues - plan.rx_queues, plan.rx_queues)};
    plan.frame_size = slot;  // the driver insists on it
}

void size_frames(PortPlan& plan, std::uint32_t mtu) {
    const Device& device = plan.device;
    if (device.is_virtual()) {
        // These carry any frame that fits, but refuse to be told of an MTU above 1500.
        plan.frame_size = std::max(mtu + frame_overhead, wire::max_frame_size);
        if (device.kind == DeviceKind::af_packet) size_af_packet(plan, mtu);
        if (device.interface && device.mtu < mtu)
            plan.warnings.push_back(
                fmt::format("packets above {1} bytes cannot pass; for the longest that the "
                            "configuration allows: ip link set {0} mtu {2}",
                            interface_name(device.interface), device.mtu, mtu));
        return;
    }
    if (mtu > device.max_mtu)
        throw ConfigError{
            fmt::format("port {}: an MTU of {} is needed, and the device allows {}. Set the port's `mtu`, "
                        "or the streams' `path_mtu`, to what the senders use",
                        plan.config.name, mtu, device.max_mtu)};
    plan.mtu = std::max(mtu, device.mtu);
    // mlx5 refuses a queue whose mbufs do not hold the MTU; chaining them would cost it its vector path.
    plan.frame_size = std::max(plan.mtu + frame_overhead, 2048U);
}

void place_on_node(PortPlan& port, const std::vector<LanePlan>& lanes) {
    port.numa_node = port.device.numa_node >= 0 ? port.device.numa_node : lanes.front().lcore.numa_node;
    std::set<unsigned> remote;
    for (const auto& lane : lanes) {
        if (lane.lcore.numa_node != port.numa_node) remote.insert(lane.lcore.id);
        for (const Lcore& helper : lane.helpers)
            if (helper.numa_node != port.numa_node) remote.insert(helper.id);
    }
    if (port.device.numa_node >= 0 && !remote.empty())
        port.warnings.push_back(fmt::format("the NIC is on NUMA node {}, and lcore {} is not, which costs speed",
                                            port.numa_node, fmt::join(remote, ", ")));
}

PortPlan plan_port_for(const Config& config, std::size_t index, const Device& device,
                       const std::vector<LanePlan>& lanes) {
    std::vector<Destination> destinations;
    std::set<IpAddress> groups;
    for (const auto& lane : lanes) {
        for (const auto stream : lane.streams) {
            destinations.push_back({&config.streams[stream], lane.index % std::max(device.max_rx_queues, 1U)});
            if (const auto& group = config.streams[stream].multicast_group) groups.insert(*group);
        }
    }
    std::uint32_t mtu = needed_mtu(config, index);
    // A listener wants every RoCE frame, but has no cause to change an MTU that the kernel shares.
    if (mtu == 0 && device.kind == DeviceKind::exclusive) mtu = std::min(device.max_mtu, wire::max_frame_size);
    PortPlan plan = plan_port(ports_of(config)[index], device, mtu, lanes.size(), destinations);
    plan.groups.assign(groups.begin(), groups.end());
    return plan;
}

}  // namespace

PortPlan plan_port(const PortConfig& config, const Device& device, std::uint32_t mtu, unsigned lanes,
                   std::span<const Destination> destinations) {
    PortPlan plan{.config = config, .device = device, .numa_node = device.numa_node};
    if (config.name.empty()) plan.config.name = device.name;
    plan.rx_queues = std::min(lanes, device.max_rx_queues);
    plan.tx_queues = std::min(lanes, device.max_tx_queues);
    size_frames(plan, mtu);

    // mlx5 would round up unasked, and then find the pool too small.
    const unsigned wanted = std::bit_ceil(std::max({config.rx_descriptors, device.min_descriptors, vector_step}));
    plan.config.rx_descriptors = std::min(wanted, std::bit_floor(device.max_descriptors));
    if (plan.config.rx_descriptors < config.rx_descriptors)
        plan.warnings.push_back(fmt::format("the device allows only {} rx_descriptors", plan.config.rx_descriptors));
    plan.mbufs = mbufs_needed(lanes, plan.config.rx_descriptors);

    plan.config.hardware_timestamps = config.hardware_timestamps && device.timestamps;
    if (config.hardware_timestamps && !device.timestamps)
        plan.warnings.emplace_back("the device has no hardware timestamps; times come from the host's clock");
    if (config.udp_port == 0 && device.kind == DeviceKind::bifurcated)
        plan.warnings.emplace_back("listening on any UDP port takes all of this port's UDP away from the kernel");
    plan.steering = plan_steering(device, config.udp_port, plan.rx_queues, destinations);
    return plan;
}

Plan make_plan(const Config& config, const EngineOptions& options, const std::vector<Device>& devices,
               const std::vector<Lcore>& lcores) {
    Plan plan{.host_polls = options.host_polls};
    std::optional<LcoreChooser> chooser;
    if (!options.host_polls) chooser.emplace(config, options, lcores);
    for (std::size_t i = 0; i < devices.size(); ++i) {
        for (const auto& earlier : plan.ports)
            if (earlier.device.id == devices[i].id)
                throw ConfigError{fmt::format("two ports have the device {}; merge them", devices[i].name)};
        const auto lanes = chooser ? plan_lanes(config, i, devices[i].numa_node, *chooser)
                                   : std::vector{LanePlan{.port = i, .streams = streams_on(config, i)}};
        plan.ports.push_back(plan_port_for(config, i, devices[i], lanes));
        if (chooser) place_on_node(plan.ports.back(), lanes);
        plan.lanes.insert(plan.lanes.end(), lanes.begin(), lanes.end());
    }
    return plan;
}

std::vector<unsigned> cpus_of(const Plan& plan) {
    std::set<unsigned> cpus;
    for (const auto& lane : plan.lanes) {
        cpus.insert(lane.lcore.cpus.begin(), lane.lcore.cpus.end());
        for (const Lcore& helper : lane.helpers) cpus.insert(helper.cpus.begin(), helper.cpus.end());
    }
    return {cpus.begin(), cpus.end()};
}

}  // namespace rocerx::dpdk
