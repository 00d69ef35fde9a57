// The checks of the host as a whole.
#include "diagnose/host_checks.hpp"

#include <fmt/format.h>
#include <linux/capability.h>

#include <algorithm>

namespace rocerx::diagnose {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t huge_page = 2 << 20;

std::uint64_t mebibytes(std::uint64_t bytes) { return (bytes + (1 << 20) - 1) >> 20; }

bool has_flag(const Config& config, std::string_view flag) { return !eal_values(config, flag).empty(); }

/// The pools of the first card's NUMA node, where the host says which that is.
fs::path hugepage_folder(const std::vector<Card>& cards, const fs::path& root) {
    const auto node = cards.empty() ? std::nullopt : read_number(cards.front().folder / "numa_node");
    fs::path local = root / fmt::format("sys/devices/system/node/node{}/hugepages", node.value_or(0));
    return node && !list_folder(local).empty() ? local : root / "sys/kernel/mm/hugepages";
}

std::uint64_t free_hugepage_bytes(const fs::path& folder) {
    std::uint64_t bytes = 0;
    for (const fs::path& pool : list_folder(folder)) {
        const std::string name = pool.filename();  // hugepages-2048kB
        const std::uint64_t page = std::strtoull(name.c_str() + name.find('-') + 1, nullptr, 10) << 10;
        bytes += page * read_number(pool / "free_hugepages").value_or(0);
    }
    return bytes;
}

HostFinding check_hugepages(const Config& config, const DpdkNeeds& needs, const fs::path& folder,
                            const fs::path& root) {
    const bool no_huge = has_flag(config, "--no-huge");
    const std::uint64_t for_dpdk = no_huge ? 0 : needs.bytes, free = free_hugepage_bytes(folder);
    std::uint64_t for_buffers = 0;
    for (const StreamConfig& stream : config.streams) for_buffers += stream.buffer_bytes() * stream.buffers;
    HostFinding finding{Severity::info, "hugepages",
                        fmt::format("{} MiB are free; DPDK takes up to {} MiB and the buffers {} MiB", free >> 20,
                                    mebibytes(for_dpdk), mebibytes(for_buffers))};
    if (free >= for_dpdk + for_buffers) return finding;
    const std::string transparent = read_text(root / "sys/kernel/mm/transparent_hugepage/enabled");
    if (free >= for_dpdk && !transparent.empty() && transparent.find("[never]") == transparent.npos) {
        finding.text += ", which fall back on transparent hugepages";
        return finding;
    }
    finding.severity = free == 0 && !no_huge ? Severity::error : Severity::warning;
    const fs::path pages = folder / "hugepages-2048kB/nr_hugepages";
    const std::uint64_t more = (for_dpdk + for_buffers - free + huge_page - 1) / huge_page;
    finding.fix = fmt::format("echo {} | sudo tee /{}", read_number(pages).value_or(0) + more,
                              pages.lexically_relative(root).string());
    return finding;
}

std::optional<HostFinding> check_hugetlbfs(const Config& config, const fs::path& root) {
    if (has_flag(config, "--no-huge") || has_flag(config, "--in-memory")) return std::nullopt;
    if (read_text(root / "proc/mounts").find(" hugetlbfs ") != std::string::npos) return std::nullopt;
    return HostFinding{Severity::error, "hugetlbfs", "it is not mounted, which DPDK needs unless it runs --in-memory",
                       "sudo mkdir -p /dev/hugepages && sudo mount -t hugetlbfs nodev /dev/hugepages"};
}

bool has_capability(const fs::path& root, int capability) {
    return std::strtoull(read_labelled(root / "proc/self/status", "CapEff:").c_str(), nullptr, 16) >> capability & 1;
}

HostFinding check_memlock(const DpdkNeeds& needs, const fs::path& root) {
    const std::string limit = read_labelled(root / "proc/self/limits", "Max locked memory");
    if (has_capability(root, CAP_IPC_LOCK) || limit.starts_with("unlimited"))
        return {Severity::info, "memlock", "this process may lock any amount of memory"};
    const std::uint64_t bytes = std::strtoull(limit.c_str(), nullptr, 10);
    const bool enough = bytes >= needs.bytes;
    return {
        enough ? Severity::info : Severity::warning, "memlock",
        fmt::format("this process may lock {} KiB, and a card locks up to {} MiB", bytes >> 10, mebibytes(needs.bytes)),
        enough ? "" : "sudo prlimit --memlock=unlimited --pid $$"};
}

HostFinding check_capabilities(const fs::path& root) {
    const bool raw = has_capability(root, CAP_NET_RAW), admin = has_capability(root, CAP_NET_ADMIN);
    if (raw && admin) return {Severity::info, "capabilities", "this process has CAP_NET_RAW and CAP_NET_ADMIN"};
    return {raw ? Severity::warning : Severity::error, "capabilities",
            raw ? "without CAP_NET_ADMIN, the MTU and the link of a ConnectX cannot be set"
                : "without CAP_NET_RAW, a ConnectX cannot be opened; run as root, or grant it",
            "sudo setcap cap_net_raw,cap_net_admin,cap_ipc_lock+ep \"$(command -v rocerx)\""};
}

HostFinding no_card(const Config& config) {
    const bool virtual_ports = has_flag(config, "--no-pci") || has_flag(config, "--vdev") ||
                               std::ranges::any_of(config.ports, [](auto& port) { return !port.device.empty(); });
    if (virtual_ports) return {Severity::info, "device", "the pipeline uses no PCI device"};
    return {Severity::warning, "device",
            "there is no ConnectX and no card bound to vfio-pci, so only captures and virtual devices can be received",
            "dpdk-devbind.py --status-dev net"};
}

}  // namespace

HostFindings check_host(const Config& config, const DpdkNeeds& needs, const fs::path& root) {
    const std::vector<Card> cards = find_cards(config, root);
    HostFindings findings{check_hugepages(config, needs, hugepage_folder(cards, root), root)};
    if (const auto finding = check_hugetlbfs(config, root)) findings.push_back(*finding);
    findings.push_back(cards.empty() ? no_card(config) : check_memlock(needs, root));
    if (std::ranges::any_of(cards, &Card::is_mellanox)) findings.push_back(check_capabilities(root));
    for (const Card& card : cards) std::ranges::copy(check_card(card, config, needs), std::back_inserter(findings));
    return findings;
}

void warn_about_host(const Config& config, const Log& log, const fs::path& root) {
    if (!log || find_cards(config, root).empty()) return;
    for (const HostFinding& finding : check_host(config, {}, root))
        if (finding.severity != Severity::info)
            log(Severity::warning, fmt::format("{}: {}{}{}", finding.check, finding.words(),
                                               finding.fix.empty() ? "" : ". To mend it: ", finding.fix));
}

}  // namespace rocerx::diagnose
