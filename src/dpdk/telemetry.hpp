// Counters through rte_telemetry: /rocerx/ledger, /rocerx/streams, /rocerx/stream,NAME, /rocerx/ports and
// /rocerx/port,NAME.
#pragma once

#include <functional>
#include <rocerx/counters.hpp>

namespace rocerx::dpdk {

/// Publishes a source of counters for as long as it lives; a running Engine has one. Several sources show as one.
class Telemetry {
public:
    /// `source` is called on DPDK's telemetry threads, and never after the destructor has returned.
    explicit Telemetry(std::function<Statistics()> source);
    Telemetry(const Telemetry&) = delete;
    Telemetry& operator=(const Telemetry&) = delete;
    ~Telemetry();

private:
    std::function<Statistics()> source_;
};

}  // namespace rocerx::dpdk
