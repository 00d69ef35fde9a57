// What the linker puts in place of DPDK's control calls: a planned failure, else the double, else the real call.
#include "connectx.hpp"

using rocerx::dpdk::test::Connectx;
using std::uint16_t;

namespace {

std::optional<unsigned> calls_until_failure;
std::string failed_call;

bool fails(const char* name) {
    if (!calls_until_failure || (*calls_until_failure)-- > 0) return false;
    calls_until_failure.reset();
    failed_call = name;
    rte_errno = EIO;
    return true;
}

int flow_status(int status, const char* cause, rte_flow_error* error) {
    return status ? rte_flow_error_set(error, -status, RTE_FLOW_ERROR_TYPE_UNSPECIFIED, nullptr, cause) : 0;
}

}  // namespace

namespace rocerx::dpdk::test {

FailingCall::FailingCall(unsigned index) {
    calls_until_failure = index;
    failed_call.clear();
}
FailingCall::~FailingCall() { calls_until_failure.reset(); }
const std::string& FailingCall::name() const { return failed_call; }

}  // namespace rocerx::dpdk::test

#define WRAP(name, ...)                                     \
    extern "C" decltype(name) __real_##name, __wrap_##name; \
    auto __wrap_##name(__VA_ARGS__)

WRAP(rte_eal_remote_launch, lcore_function_t* function, void* argument, unsigned lcore)->int {
    return fails(__func__) ? -EBUSY : __real_rte_eal_remote_launch(function, argument, lcore);
}

WRAP(rte_pktmbuf_pool_create, const char* name, unsigned count, unsigned cache, uint16_t own, uint16_t room, int node)
    ->rte_mempool* {
    return fails(__func__) ? nullptr : __real_rte_pktmbuf_pool_create(name, count, cache, own, room, node);
}

WRAP(rte_eth_dev_owner_set, uint16_t port, const rte_eth_dev_owner* owner)->int {
    return fails(__func__) ? -EIO : __real_rte_eth_dev_owner_set(port, owner);
}

WRAP(rte_eth_macaddr_get, uint16_t port, rte_ether_addr* mac)->int {
    return fails(__func__) ? -EIO : __real_rte_eth_macaddr_get(port, mac);
}

WRAP(rte_eth_dev_adjust_nb_rx_tx_desc, uint16_t port, uint16_t* rx, uint16_t* tx)->int {
    return fails(__func__) ? -EIO : __real_rte_eth_dev_adjust_nb_rx_tx_desc(port, rx, tx);
}

WRAP(rte_eth_dev_info_get, uint16_t port, rte_eth_dev_info* info)->int {
    if (fails(__func__)) return -EIO;
    const int status = __real_rte_eth_dev_info_get(port, info);
    if (const auto* nic = Connectx::at(port)) nic->describe(*info);
    return status;
}

WRAP(rte_eth_dev_get_mtu, uint16_t port, uint16_t* mtu)->int {
    if (fails(__func__)) return -EIO;
    const auto* nic = Connectx::at(port);
    return nic ? *mtu = nic->card.mtu, 0 : __real_rte_eth_dev_get_mtu(port, mtu);
}

WRAP(rte_eth_dev_set_mtu, uint16_t port, uint16_t mtu)->int {
    if (fails(__func__)) return -EPERM;
    auto* nic = Connectx::at(port);
    return nic ? nic->set_mtu(mtu) : __real_rte_eth_dev_set_mtu(port, mtu);
}

WRAP(rte_eth_dev_configure, uint16_t port, uint16_t rx, uint16_t tx, const rte_eth_conf* conf)->int {
    if (fails(__func__)) return -EIO;
    auto* nic = Connectx::at(port);
    return nic ? nic->configure(rx, tx, *conf) : __real_rte_eth_dev_configure(port, rx, tx, conf);
}

WRAP(rte_eth_rx_queue_setup, uint16_t port, uint16_t queue, uint16_t size, unsigned node, const rte_eth_rxconf* conf,
     rte_mempool* pool)
    ->int {
    if (fails(__func__)) return -ENOMEM;
    auto* nic = Connectx::at(port);
    return nic ? nic->set_up_rx_queue(queue, size, pool)
               : __real_rte_eth_rx_queue_setup(port, queue, size, node, conf, pool);
}

WRAP(rte_eth_tx_queue_setup, uint16_t port, uint16_t queue, uint16_t size, unsigned node, const rte_eth_txconf* conf)
    ->int {
    if (fails(__func__)) return -ENOMEM;
    auto* nic = Connectx::at(port);
    return nic ? nic->set_up_tx_queue(queue) : __real_rte_eth_tx_queue_setup(port, queue, size, node, conf);
}

WRAP(rte_eth_dev_start, uint16_t port)->int {
    if (fails(__func__)) return -EIO;
    auto* nic = Connectx::at(port);
    const int status = nic ? nic->start() : 0;
    return status ? status : __real_rte_eth_dev_start(port);
}

WRAP(rte_eth_dev_stop, uint16_t port)->int {
    if (auto* nic = Connectx::at(port)) nic->stop();
    return __real_rte_eth_dev_stop(port);
}

WRAP(rte_flow_isolate, uint16_t port, int on, rte_flow_error* error)->int {
    if (on && fails(__func__)) return flow_status(-EIO, "planned failure", error);
    auto* nic = Connectx::at(port);
    return nic ? flow_status(nic->isolate(on), "port must be stopped first", error)
               : __real_rte_flow_isolate(port, on, error);
}

WRAP(rte_flow_create, uint16_t port, const rte_flow_attr* attributes, const rte_flow_item* items,
     const rte_flow_action* actions, rte_flow_error* error)
    ->rte_flow* {
    auto* nic = Connectx::at(port);
    if (!nic) return __real_rte_flow_create(port, attributes, items, actions, error);
    const char* cause = "planned failure";
    const int status = fails(__func__) ? -EIO : nic->create(*attributes, items, actions, cause);
    return flow_status(status, cause, error) ? nullptr : reinterpret_cast<rte_flow*>(nic);
}

WRAP(rte_flow_flush, uint16_t port, rte_flow_error* error)->int {
    if (fails(__func__)) return flow_status(-EIO, "planned failure", error);
    auto* nic = Connectx::at(port);
    return nic ? nic->rules.clear(), 0 : __real_rte_flow_flush(port, error);
}

WRAP(rte_eth_link_get_nowait, uint16_t port, rte_eth_link* link)->int {
    const auto* nic = Connectx::at(port);
    if (!nic) return __real_rte_eth_link_get_nowait(port, link);
    link->link_status = nic->link_up;
    link->link_speed = RTE_ETH_SPEED_NUM_100G;
    return 0;
}

WRAP(rte_eth_stats_get, uint16_t port, rte_eth_stats* stats)->int {
    if (fails(__func__)) return -EIO;
    auto* nic = Connectx::at(port);
    if (!nic) return __real_rte_eth_stats_get(port, stats);
    auto counters = nic->counters();
    stats->ipackets = counters["ipackets"];
    stats->imissed = counters["imissed"];
    stats->ierrors = counters["ierrors"];
    stats->rx_nombuf = counters["rx_nombuf"];
    return 0;
}

WRAP(rte_eth_xstats_get_names, uint16_t port, rte_eth_xstat_name* names, unsigned room)->int {
    if (fails(__func__)) return -EIO;
    auto* nic = Connectx::at(port);
    if (!nic) return __real_rte_eth_xstats_get_names(port, names, room);
    unsigned count = 0;
    for (const auto& [name, value] : nic->counters())
        if (count++ < room) std::snprintf(names[count - 1].name, sizeof names->name, "%s", name.c_str());
    return static_cast<int>(count);
}

WRAP(rte_eth_xstats_get, uint16_t port, rte_eth_xstat* values, unsigned room)->int {
    if (fails(__func__)) return -EIO;
    auto* nic = Connectx::at(port);
    if (!nic) return __real_rte_eth_xstats_get(port, values, room);
    unsigned count = 0;
    for (const auto& [name, value] : nic->counters())
        if (count++ < room) values[count - 1] = {count - 1, value};
    return static_cast<int>(count);
}
