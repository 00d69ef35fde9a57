// A started Ethernet port.
#pragma once

#include <optional>
#include <vector>

#include "dpdk/interface.hpp"
#include "dpdk/interrupt_gate.hpp"
#include "dpdk/plan.hpp"
#include "dpdk/pool.hpp"

struct rte_eth_dev_info;

namespace rocerx::dpdk {

/// Where an mbuf keeps its hardware timestamp.
struct TimestampField {
    int offset = 0;
    std::uint64_t flag = 0;  ///< in ol_flags; 0: there are no timestamps
};

/// Claims, configures and starts a port in the order that mlx5 demands: isolate, configure, set up the queues, start,
/// make the rules. Undoes all of it but the MTU when it is destroyed, and when it throws.
class Port {
public:
    Port(const PortPlan& plan, const Log& log);
    Port(const Port&) = delete;
    Port& operator=(const Port&) = delete;
    ~Port();

    const PortPlan& plan() const noexcept { return plan_; }
    std::uint16_t id() const noexcept { return id_; }
    const Pool& pool() const noexcept { return pool_; }
    /// To be held around each burst; null unless the driver needs it.
    InterruptGate* gate() const noexcept { return gate_.get(); }
    TimestampField timestamps() const noexcept { return timestamps_; }
    /// False if ARP and the like are for us to answer.
    bool kernel_answers() const noexcept { return kernel_answers_; }
    /// In Mb/s, or 0 if unknown. Empty while the link is down.
    std::optional<std::uint32_t> link_speed() const noexcept;

    /// A memif client asks its server only once, and is turned away if that has yet to start its port. This asks
    /// again, and does nothing on any other port. No burst may run meanwhile.
    void redial() noexcept;

private:
    void open();
    void close() noexcept;
    void claim();
    void renew_af_packet();
    void isolate();
    void configure();
    void set_up_queues(const rte_eth_dev_info& info);
    void start();
    bool steer();
    void leave_isolation();
    void settle_with_kernel();
    void check(int status, std::string_view action) const;
    void tell(Severity severity, std::string_view text) const;

    const PortPlan& plan_;
    const Log& log_;
    std::uint16_t id_;
    Pool pool_;
    std::shared_ptr<InterruptGate> gate_;
    TimestampField timestamps_;
    std::optional<std::uint64_t> owner_;
    bool isolated_ = false, started_ = false, has_rules_ = false;
    bool promiscuous_ = false, all_multicast_ = false;  ///< turned on by us
    bool kernel_answers_ = false;
    std::vector<Socket> memberships_;
};

}  // namespace rocerx::dpdk
