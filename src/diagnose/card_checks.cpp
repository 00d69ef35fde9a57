// The checks of one network card.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "diagnose/host_checks.hpp"

namespace rocerx::diagnose {
namespace {

using Result = std::optional<HostFinding>;

std::string shell_word(const std::string& text) {
    std::string word;
    for (const char letter : text) {
        if (!std::isalnum(static_cast<unsigned char>(letter)) && !std::strchr("-_.", letter)) word += '\\';
        word += letter;
    }
    return word;
}

HostFinding check_driver(const Card& card) {
    const std::string driver = card.driver(), bound = "it is bound to " + (driver.empty() ? "no driver" : driver);
    if (!card.is_mellanox()) {
        if (card.has_dpdk_driver()) return {Severity::info, "driver", bound};
        return {Severity::error, "driver", bound + ", and DPDK needs vfio-pci, which takes it from the kernel",
                "sudo modprobe vfio-pci && sudo dpdk-devbind.py --bind=vfio-pci " + card.address};
    }
    if (driver != "mlx5_core")
        return {Severity::error, "driver", bound + ", but DPDK drives a ConnectX through mlx5_core",
                "sudo dpdk-devbind.py --bind=mlx5_core " + card.address};
    if (list_folder(card.folder / "infiniband_verbs").empty())
        return {Severity::error, "driver", "it has no verbs device, which DPDK opens it through",
                "sudo modprobe -a ib_uverbs mlx5_ib"};
    return {Severity::info, "driver", bound + " and has a verbs device"};
}

Result check_link(const Card& card) {
    if (!card.rdma_port().empty() && read_text(card.rdma_port() / "link_layer") == "InfiniBand")
        return HostFinding{Severity::error, "link", "the port is in InfiniBand mode; a change needs a reboot",
                           fmt::format("sudo mlxconfig -d {} set LINK_TYPE_P{}=2", card.address,
                                       card.address.ends_with(".1") ? 2 : 1)};
    if (card.interface().empty()) return std::nullopt;
    const std::string name = card.interface().filename();
    if (read_text(card.interface() / "operstate") == "up")
        return HostFinding{Severity::info, "link", fmt::format("{} is up at {:g} Gb/s", name, card.link_speed())};
    return HostFinding{Severity::warning, "link", name + " is down; if it stays so, check the cable, the speed and FEC",
                       fmt::format("sudo ip link set dev {} up", shell_word(name))};
}

Result check_mtu(const Card& card, const DpdkNeeds& needs) {
    const auto mtu = card.interface().empty() ? std::nullopt : read_number(card.interface() / "mtu");
    if (!mtu || card.port >= needs.mtus.size()) return std::nullopt;
    const std::string name = card.interface().filename(), has = fmt::format("{} has an MTU of {}", name, *mtu);
    const std::uint32_t needed = needs.mtus[card.port];
    if (*mtu >= needed) return HostFinding{Severity::info, "mtu", has};
    return HostFinding{Severity::warning, "mtu",
                       fmt::format("{}, and the streams need {} of it and of every switch", has, needed),
                       fmt::format("sudo ip link set dev {} mtu {}", shell_word(name), needed)};
}

struct PcieLink {
    double transfers;  ///< GT/s
    std::uint64_t lanes;

    PcieLink(const Card& card, const std::string& which)
        : transfers{std::strtod(read_text(card.folder / (which + "_link_speed")).c_str(), nullptr)},
          lanes{read_number(card.folder / (which + "_link_width")).value_or(0)} {}

    /// In Gb/s, after the line code and before the packets' own overhead.
    double capacity() const { return transfers * lanes * (transfers < 8 ? 0.8 : 128.0 / 130); }
    std::string to_text() const { return fmt::format("x{} at {:g} GT/s ({:.0f} Gb/s)", lanes, transfers, capacity()); }
};

Result check_pcie(const Card& card) {
    constexpr double packet_overhead = 1.15;
    const PcieLink current{card, "current"}, best{card, "max"};
    if (current.capacity() == 0) return std::nullopt;
    const bool degraded = current.capacity() < best.capacity();
    const bool too_slow = card.link_speed() ? current.capacity() < card.link_speed() * packet_overhead : degraded;
    std::string text = "PCIe runs " + current.to_text();
    if (degraded) text += ", and the card can do " + best.to_text();
    if (!too_slow) return HostFinding{Severity::info, "pcie", text};
    return HostFinding{Severity::warning, "pcie", text + "; line rate needs a wider or faster slot",
                       "sudo dmidecode -t slot"};
}

/// The CPUs that will poll, as far as the configuration says.
std::set<unsigned> polling_cpus(const Config& config) {
    std::set<unsigned> cpus;
    if (!eal_values(config, "--lcores").empty()) return cpus;  // an lcore's number is then not its CPU's
    for (const StreamConfig& stream : config.streams) cpus.insert(stream.lcores.begin(), stream.lcores.end());
    const auto lists = eal_values(config, "-l");
    if (!cpus.empty() || lists.empty()) return cpus;
    cpus = parse_cpu_list(lists.back());
    if (cpus.size() > 1) cpus.erase(cpus.begin());  // the main lcore
    return cpus;
}

Result check_numa(const Card& card, const Config& config) {
    const auto node = read_number(card.folder / "numa_node");
    const std::string list = read_text(card.folder / "local_cpulist");
    const std::set<unsigned> local = parse_cpu_list(list), polling = polling_cpus(config);
    if (!node || local.empty()) return std::nullopt;
    const std::string where = fmt::format("it is on NUMA node {}, with CPUs {}", *node, list);
    const auto is_local = [&](unsigned cpu) { return local.contains(cpu); };
    // With several ports, the other CPUs may be another card's.
    const bool near =
        config.ports.size() > 1 ? std::ranges::any_of(polling, is_local) : std::ranges::all_of(polling, is_local);
    if (polling.empty() || near) return HostFinding{Severity::info, "numa", where};
    const std::vector<unsigned> better(local.begin(),
                                       std::next(local.begin(), std::min(local.size(), polling.size() + 1)));
    return HostFinding{
        Severity::warning, "numa",
        fmt::format("{}, but the pipeline polls on {}; change `eal` and `lcores`", where, fmt::join(polling, ",")),
        fmt::format("rocerx recv -l {} -- --config FILE", fmt::join(better, ","))};
}

Result check_roce(const Card& card, const Config& config) {
    if (!card.is_mellanox()) return std::nullopt;
    if (const auto enabled = read_number(card.folder / "roce_enable"))
        return roce_finding(card, config, *enabled != 0, "roce_enable in sysfs");
    if (card.rdma_port().empty()) return std::nullopt;
    return roce_finding(card, config, !list_folder(card.rdma_port() / "gids").empty(), "the GID table in sysfs");
}

}  // namespace

HostFinding roce_finding(const Card& card, const Config& config, bool enabled, std::string_view source) {
    const std::uint16_t port = card.port < config.ports.size() ? config.ports[card.port].udp_port : roce_udp_port;
    const std::string state = fmt::format("RoCE is {}, by {}", enabled ? "on" : "off", source);
    if (!enabled) return {Severity::info, "roce", state};
    if (port && port != roce_udp_port)
        return {Severity::info, "roce", fmt::format("{}, which leaves UDP port {} alone", state, port)};
    return {Severity::warning, "roce", state + ", so the card may keep UDP port 4791 for its own RDMA engine",
            read_number(card.folder / "roce_enable")
                ? fmt::format("echo 0 | sudo tee /sys/bus/pci/devices/{}/roce_enable", card.address)
                : fmt::format("sudo devlink dev param set pci/{0} name enable_roce value false cmode driverinit && "
                              "sudo devlink dev reload pci/{0}",
                              card.address)};
}

HostFindings check_card(const Card& card, const Config& config, const DpdkNeeds& needs) {
    if (!read_number(card.folder / "vendor"))
        return {{Severity::error, "device", "there is no such PCI device", "lspci -D -d ::0200", card.address}};
    HostFindings findings;
    for (Result result : {Result{check_driver(card)}, check_link(card), check_mtu(card, needs), check_pcie(card),
                          check_numa(card, config), check_roce(card, config)}) {
        if (!result) continue;
        result->card = card.address;
        findings.push_back(*result);
    }
    return findings;
}

}  // namespace rocerx::diagnose
