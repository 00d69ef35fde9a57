#include "dpdk/port.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <rocerx/error.hpp>

#include "dpdk/compat.hpp"
#include "dpdk/flow.hpp"
#include "dpdk/messages.hpp"
#include "dpdk/sizing.hpp"

namespace rocerx::dpdk {

Port::Port(const PortPlan& plan, const Log& log)
    : plan_{plan},
      log_{log},
      id_{plan.device.id},
      pool_{plan.config.name, plan.mbufs, plan.frame_size, plan.numa_node} {
    try {
        open();
    } catch (...) {
        close();
        throw;
    }
}

Port::~Port() { close(); }

void Port::check(int status, std::string_view action) const { dpdk::check(status, plan_.config.name, action); }

void Port::tell(Severity severity, std::string_view text) const { dpdk::tell(log_, severity, plan_.config.name, text); }

void Port::open() {
    claim();
    if (plan_.device.kind == DeviceKind::af_packet) renew_af_packet();
    if (plan_.device.kind == DeviceKind::bifurcated) isolate();
    configure();
    start();
    if (!steer() && isolated_) leave_isolation();
    settle_with_kernel();
}

void Port::close() noexcept {
    const auto held = InterruptGate::hold(gate());
    memberships_.clear();
    rte_flow_error ignored{};
    if (has_rules_) rte_flow_flush(id_, &ignored);
    if (promiscuous_) rte_eth_promiscuous_disable(id_);
    if (all_multicast_) rte_eth_allmulticast_disable(id_);
    // Stopped, not closed: a closed port is gone for the rest of the process.
    if (started_) rte_eth_dev_stop(id_);
    if (isolated_) rte_flow_isolate(id_, 0, &ignored);
    if (owner_) rte_eth_dev_owner_unset(id_, *owner_);
}

void Port::claim() {
    rte_eth_dev_owner owner{};
    check(rte_eth_dev_owner_get(id_, &owner), "find its owner");
    if (owner.id != RTE_ETH_DEV_NO_OWNER)
        throw Error{fmt::format("port {}: it is in use by {}", plan_.config.name, owner.name)};
    check(rte_eth_dev_owner_new(&owner.id), "claim it");
    std::strcpy(owner.name, "another rocerx receiver or sender");
    check(rte_eth_dev_owner_set(id_, &owner), "claim it");
    owner_ = owner.id;
}

/// Up to 24.11 the driver closes its socket when it stops, so a device that has run before is made anew.
void Port::renew_af_packet() {
    rte_eth_conf last{};
    check(rte_eth_dev_conf_get(id_, &last), "read its configuration");
    if (last.rxmode.mtu == 0) return;  // configuring always leaves one
    const char* name = plan_.device.name.c_str();
    check(rte_eal_hotplug_remove("vdev", name), "close the used socket");
    owner_.reset();
    check(rte_eal_hotplug_add("vdev", name, plan_.device.arguments.c_str()), "open a new socket");
    check(rte_eth_dev_get_port_by_name(name, &id_), "open a new socket");
    claim();
}

void Port::isolate() {
    const auto refusal = set_isolation(id_, true);
    isolated_ = !refusal;
    if (refusal)
        tell(Severity::warning,
             fmt::format("isolation was refused ({}), so the kernel loses this port's traffic", refusal->cause));
}

void Port::configure() {
    rte_eth_dev_info info{};
    check(rte_eth_dev_info_get(id_, &info), "read what the device can do");
    rte_eth_conf conf{};
    conf.rxmode.mtu = plan_.mtu;
    conf.rxmode.offloads = info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_IPV4_CKSUM;
    if (plan_.config.hardware_timestamps) {
        if (rte_mbuf_dyn_rx_timestamp_register(&timestamps_.offset, &timestamps_.flag) != 0)
            check(-rte_errno, "make room for timestamps in the mbuf");
        conf.rxmode.offloads |= RTE_ETH_RX_OFFLOAD_TIMESTAMP;
    }
    // For frames that no rule takes. An isolated port has none of those, and has RSS only as a rule's action.
    if (plan_.rx_queues > 1 && plan_.device.rss && !isolated_) {
        conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        conf.rx_adv_conf.rss_conf.rss_hf = info.flow_type_rss_offloads & RTE_ETH_RSS_IP;
    }
    check(rte_eth_dev_configure(id_, plan_.rx_queues, plan_.tx_queues, &conf), "configure it");
    // On mlx5 only this call reaches the hardware, and it changes the kernel's interface too.
    if (plan_.mtu > plan_.device.mtu) {
        check(rte_eth_dev_set_mtu(id_, plan_.mtu),
              fmt::format("raise the MTU from {} to {}", plan_.device.mtu, plan_.mtu));
        tell(Severity::info, fmt::format("raised the MTU from {} to {}", plan_.device.mtu, plan_.mtu));
    }
    set_up_queues(info);
}

void Port::set_up_queues(const rte_eth_dev_info& info) {
    std::uint16_t receive = plan_.config.rx_descriptors, transmit = tx_descriptors;
    check(rte_eth_dev_adjust_nb_rx_tx_desc(id_, &receive, &transmit), "size its queues");
    const int node = rte_eal_has_hugepages() ? plan_.numa_node : SOCKET_ID_ANY;
    rte_eth_rxconf conf = info.default_rxconf;
    conf.rx_drop_en |= plan_.rx_queues > 1;  // one full queue must not stall the others
    for (unsigned queue = 0; queue < plan_.rx_queues; ++queue)
        check(rte_eth_rx_queue_setup(id_, queue, receive, node, &conf, pool_.get()),
              fmt::format("set up receive queue {}", queue));
    for (unsigned queue = 0; queue < plan_.tx_queues; ++queue)
        check(rte_eth_tx_queue_setup(id_, queue, transmit, node, nullptr),
              fmt::format("set up transmit queue {}", queue));
}

void Port::start() {
    const bool is_memif = plan_.device.driver == "net_memif";
    if (is_memif) gate_ = InterruptGate::shared();
    const auto held = InterruptGate::hold(gate());
    const int status = rte_eth_dev_start(id_);
    // memif gives -1 for everything, which would read as a lack of privilege.
    if (status < 0 && is_memif)
        throw Error{
            fmt::format("port {}: cannot connect to the memif socket. Start the role=server side first, and "
                        "give each pair a socket= of its own",
                        plan_.config.name)};
    check(status, "start it");
    started_ = true;
}

void Port::redial() noexcept {
    if (plan_.device.driver != "net_memif" || plan_.device.arguments.find("role=server") != std::string::npos) return;
    const auto held = InterruptGate::hold(gate());
    if (started_) rte_eth_dev_stop(id_);
    started_ = rte_eth_dev_start(id_) == 0;
}

/// Steps down through the plans until the driver takes one whole. False if it takes none.
bool Port::steer() {
    for (const Steering& steering : plan_.steering) {
        std::optional<Refusal> refusal;
        for (const Rule& rule : steering.rules) {
            if ((refusal = create_rule(id_, rule))) break;
            has_rules_ = true;
        }
        if (!refusal) {
            tell(Severity::info, fmt::format("steering {}, with {} flow rules", steering.name, steering.rules.size()));
            return true;
        }
        rte_flow_error error{};
        if (has_rules_) check(rte_flow_flush(id_, &error), "take back its flow rules");
        has_rules_ = false;
        if (refusal->error == ENOSYS) break;
        tell(Severity::info, fmt::format("steering {} was refused: {}", steering.name, refusal->cause));
    }
    tell(Severity::info, "the driver takes no flow rule, so every frame is received and sorted in software");
    return false;
}

/// An isolated port with no rule would receive nothing.
void Port::leave_isolation() {
    check(rte_eth_dev_stop(id_), "stop it");
    started_ = false;
    if (const auto refusal = set_isolation(id_, false))
        throw Error{fmt::format("port {}: it takes no flow rule and cannot leave isolation: {}", plan_.config.name,
                                refusal->cause)};
    isolated_ = false;
    configure();
    start();
    tell(Severity::warning, "with no flow rule it cannot be isolated, so the kernel loses this port's traffic");
}

void Port::settle_with_kernel() {
    const auto& ips = plan_.config.ip;
    const bool kernel_sees = isolated_ || plan_.device.kind == DeviceKind::af_packet;
    const auto orphan = std::ranges::find_if_not(ips, kernel_has);
    kernel_answers_ = isolated_ || (kernel_sees && !ips.empty() && orphan == ips.end());
    if (isolated_ && orphan != ips.end())
        tell(Severity::warning, fmt::format("ARP stays with the kernel, which lacks {}. Unless senders are given the "
                                            "MAC address, add it with `ip address add`",
                                            orphan->to_string()));
    if (kernel_sees && plan_.device.interface)
        for (const auto& group : plan_.groups) memberships_.push_back(join_group(plan_.device.interface, group));
    if (kernel_answers_) return;
    // A frame to a wrong MAC address is better counted than filtered. Not every driver has filters to open.
    promiscuous_ = rte_eth_promiscuous_get(id_) == 0 && rte_eth_promiscuous_enable(id_) == 0;
    all_multicast_ = rte_eth_allmulticast_get(id_) == 0 && rte_eth_allmulticast_enable(id_) == 0;
}

std::optional<std::uint32_t> Port::link_speed() const noexcept {
    rte_eth_link link{};
    if (rte_eth_link_get_nowait(id_, &link) != 0 || !link.link_status) return std::nullopt;
    return link.link_speed == RTE_ETH_SPEED_NUM_UNKNOWN || plan_.device.is_virtual() ? 0 : link.link_speed;
}

}  // namespace rocerx::dpdk
