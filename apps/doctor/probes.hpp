// The checks that are too slow or too detailed for a receiver's start.
#pragma once

#include "diagnose/host_checks.hpp"

namespace rocerx::app {

/// Times the ICRC and the copy of the first stream's packets on this core, against a link of `gigabits` (0: none).
diagnose::HostFinding measure_kernel(const Config& config, double gigabits);

/// Whether RoCE is on, as libibverbs has it; empty if it cannot open the card.
std::optional<diagnose::HostFinding> ask_verbs(const diagnose::Card& card, const Config& config);

/// A table of the counters of the card's own RDMA engine; empty if it has none.
std::string card_counters(const diagnose::Card& card);

}  // namespace rocerx::app
