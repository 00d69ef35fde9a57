// The memory of the buffers: mapped outside the EAL, so that it can outlive it.
#pragma once

#include <cstddef>
#include <memory>
#include <rocerx/config.hpp>
#include <span>
#include <vector>

namespace rocerx::receiver {

inline constexpr int any_node = -1;

/// What the source of the frames asks of the buffers' memory.
struct MemoryNeeds {
    std::vector<int> nodes;         ///< the NUMA node of each stream
    std::size_t spare_hugetlb = 0;  ///< bytes of hugepages to leave for the ports, which cannot do without
    bool can_wait = false;          ///< for page faults, so that only the buffers that are used take memory and time
};

/// One stream's buffers.
struct StreamMemory {
    std::vector<std::span<std::byte>> buffers;
    std::shared_ptr<void> owner;  ///< null for the application's memory
};

/// Maps the buffers of every stream, with every page present unless the source can wait. All streams of a node share
/// one mapping, since rounding each up to a hugepage would waste more than small buffers hold. Throws Error.
std::vector<StreamMemory> provide_memory(std::span<const StreamConfig> streams, const MemoryNeeds& needs);

}  // namespace rocerx::receiver
