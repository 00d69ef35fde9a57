// What a port lost before we saw it, and what its link does. Never on an lcore: a NIC's counters take system calls.
#pragma once

#include <chrono>
#include <rocerx/counters.hpp>

#include "dpdk/port.hpp"

namespace rocerx::dpdk {

/// Counts from the moment that it is made. One thread at a time.
class PortWatch {
public:
    explicit PortWatch(const Port& port);

    /// Reads the NIC's extended counters, which on a ConnectX takes milliseconds.
    void refresh();

    /// All but `tx_dropped`. Refreshes if that is overdue.
    PortCounters counters();

    /// Refreshes, and logs what has changed. Each kind of warning is given once.
    void watch(const Log& log);

private:
    void read_basic();
    std::uint64_t since_start(std::string_view name) const;
    std::uint64_t phy_discards() const;
    void watch_link(const Log& log);
    void watch_withheld(const Log& log);

    const Port& port_;
    CounterValues first_, latest_;
    std::chrono::steady_clock::time_point refreshed_;
    std::optional<bool> link_was_up_;
    std::uint64_t arrived_ = 0, received_ = 0, to_rdma_ = 0, unexplained_ = 0;  ///< as of the last watch()
    bool told_withheld_ = false, told_oversize_ = false;
};

}  // namespace rocerx::dpdk
