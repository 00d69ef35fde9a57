// Which stream counters are about congestion.
#pragma once

#include <rocerx/counters.hpp>

namespace rocerx::exports {

/// A congestion counter's name among a ConnectX's hw_counters; empty for the other counters. A receiver has no rate
/// to lower, so the CNPs that reach it are the card's "ignored" ones.
constexpr std::string_view connectx_name(const CounterMember<StreamCounters>& counter) {
    if (counter.member == &StreamCounters::ecn_marked) return "np_ecn_marked_roce_packets";
    if (counter.member == &StreamCounters::cnp_sent) return "np_cnp_sent";
    if (counter.member == &StreamCounters::cnp_received) return "rp_cnp_ignored";
    return {};
}

}  // namespace rocerx::exports
