// How much memory this process can have.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace rocerx::config {

struct MemoryLimit {
    std::uint64_t bytes = 1ULL << 62;
    std::string_view name = "the most that any host can address";  ///< what sets it
};

/// The least of the host's memory and the limits of the process's cgroups, read from proc/ and sys/ below `root`.
MemoryLimit memory_limit(const std::filesystem::path& root = "/");

}  // namespace rocerx::config
