#pragma once

#include <rocerx/config.hpp>
#include <string>
#include <vector>

namespace rocerx::dpdk {

/// The options for rte_eal_init, as Eal documents them. A net_af_packet device with no sizes of its own is given a
/// ring that holds whole RoCE frames, since the driver's default cuts them.
std::vector<std::string> eal_arguments(const Config& config, const std::vector<std::string>& command_line);

}  // namespace rocerx::dpdk
