// Whether this host can run a pipeline. The checks only read /proc and /sys, and each names the command that mends it.
#pragma once

#include <rocerx/log.hpp>

#include "diagnose/host.hpp"

namespace rocerx::diagnose {

struct HostFinding {
    Severity severity = Severity::info;  ///< info: nothing to mend
    std::string check;                   ///< a short stable name, such as "hugepages"
    std::string text;
    std::string fix;   ///< a shell command, where one helps
    std::string card;  ///< its PCI address, if the finding is about one

    std::string words() const { return card.empty() ? text : card + ": " + text; }
};
using HostFindings = std::vector<HostFinding>;

/// What the DPDK layer would ask of the host.
struct DpdkNeeds {
    std::uint64_t bytes = 128 << 20;  ///< of hugepages, which a card locks
    std::vector<std::uint32_t> mtus;  ///< by port; none: not checked
};

/// Reads the files under `root`. Devices come from `config.ports` and `config.eal`.
HostFindings check_host(const Config& config, const DpdkNeeds& needs, const std::filesystem::path& root);

/// One card's part of check_host().
HostFindings check_card(const Card& card, const Config& config, const DpdkNeeds& needs);

/// RoCE as a ConnectX has it, and what that means for a pipeline; `source` says who reported it.
HostFinding roce_finding(const Card& card, const Config& config, bool enabled, std::string_view source);

/// For a receiver's start, before the EAL takes its hugepages: logs what needs mending, as warnings. `config.eal`
/// should hold the EAL options in force. Says nothing when no PCI device is used.
void warn_about_host(const Config& config, const Log& log, const std::filesystem::path& root = "/");

}  // namespace rocerx::diagnose
