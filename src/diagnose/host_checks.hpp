// Whether this host can run a pipeline. The checks only read; each finding carries the command that mends it.
#pragma once

#include <filesystem>
#include <rocerx/config.hpp>
#include <rocerx/log.hpp>
#include <string>
#include <vector>

namespace rocerx::diagnose {

struct HostFinding {
    Severity severity = Severity::info;  ///< info: nothing to mend
    std::string check;                   ///< a short stable name, such as "hugepages"
    std::string text;
    std::string fix;  ///< a shell command, where one helps
};

/// The cheap checks, which read /proc and /sys under `root`. Devices come from `config.ports` and `config.eal`.
std::vector<HostFinding> check_host(const Config& config, const std::filesystem::path& root = "/");

/// For a receiver's start, before the EAL takes its hugepages: logs what needs mending, as warnings. `config.eal`
/// should hold the EAL options in force. Says nothing when no PCI device is used, and never throws for the host's sake.
void warn_about_host(const Config& config, const Log& log);

/// The slow checks: the kernel's rate on this core, and the cards' own view and counters through libibverbs.
std::vector<HostFinding> probe_host(const Config& config, const std::filesystem::path& root = "/");

}  // namespace rocerx::diagnose
