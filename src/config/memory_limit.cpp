#include "config/memory_limit.hpp"

#include <algorithm>
#include <fstream>
#include <string>

namespace rocerx::config {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t unlimited = MemoryLimit{}.bytes;

std::uint64_t meminfo_bytes(const fs::path& root, std::string_view field, std::uint64_t otherwise) {
    std::ifstream file{root / "proc/meminfo"};
    for (std::string line; std::getline(file, line);)
        if (line.starts_with(field)) return std::stoull(line.substr(field.size())) * 1024;
    return otherwise;
}

/// The least limit of a cgroup and those above it. "max" and a missing file are no limit.
std::uint64_t least_limit(const fs::path& mount, fs::path group, std::string_view file) {
    std::uint64_t least = unlimited;
    for (;; group = group.parent_path()) {
        if (std::uint64_t bytes = 0; std::ifstream{mount / group.relative_path() / file} >> bytes)
            least = std::min(least, bytes);
        if (!group.has_relative_path()) return least;
    }
}

std::uint64_t cgroup_bytes(const fs::path& root) {
    constexpr std::string_view version2 = "0::", version1 = ":memory:";
    std::uint64_t least = unlimited;
    std::ifstream file{root / "proc/self/cgroup"};
    for (std::string line; std::getline(file, line);) {
        if (line.starts_with(version2))
            least = std::min(least, least_limit(root / "sys/fs/cgroup", line.substr(version2.size()), "memory.max"));
        else if (const auto at = line.find(version1); at != line.npos)
            least = std::min(least, least_limit(root / "sys/fs/cgroup/memory", line.substr(at + version1.size()),
                                                "memory.limit_in_bytes"));
    }
    return least;
}

}  // namespace

MemoryLimit memory_limit(const fs::path& root) {
    const std::uint64_t host = meminfo_bytes(root, "MemTotal:", unlimited);
    // Reserved hugepages are not charged to the memory cgroup.
    const std::uint64_t cgroup = cgroup_bytes(root) + meminfo_bytes(root, "Hugetlb:", 0);
    return cgroup < host ? MemoryLimit{cgroup, "the cgroup's memory limit"} : MemoryLimit{host, "the host's memory"};
}

}  // namespace rocerx::config
