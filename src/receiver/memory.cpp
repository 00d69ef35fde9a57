#include "receiver/memory.hpp"

#include <fmt/core.h>
#include <linux/mempolicy.h>
#include <linux/mman.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <map>
#include <rocerx/error.hpp>

namespace rocerx::receiver {
namespace {

constexpr std::size_t cache_line = 64, page = 4096, huge_page = std::size_t{1} << 21, giant_page = std::size_t{1} << 30;

using Mapping = std::shared_ptr<std::byte>;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

/// Page alignment lets a recorder write straight from a buffer; small buffers would waste too much on it.
std::size_t alignment(const StreamConfig& stream) {
    return stream.buffer_bytes() >= 64 * page || stream.buffer_bytes() % page == 0 ? page : cache_line;
}

std::size_t stride(const StreamConfig& stream) { return round_up(stream.buffer_bytes(), alignment(stream)); }

void touch(std::span<std::byte> bytes) {
    const auto rewrite = [](volatile std::byte& byte) { byte = std::byte{byte}; };
    for (std::size_t at = 0; at < bytes.size(); at += page) rewrite(bytes[at]);
    if (!bytes.empty()) rewrite(bytes.back());
}

/// A preference, because memory on another node is better than none.
void prefer_node(std::span<std::byte> bytes, int node) {
    std::array<std::uint64_t, 16> mask{};
    if (node < 0 || node >= static_cast<int>(64 * mask.size())) return;
    mask[node / 64] = std::uint64_t{1} << node % 64;
    syscall(SYS_mbind, bytes.data(), bytes.size(), MPOL_PREFERRED, mask.data(), 64 * mask.size() + 1, 0);
}

/// False if the pages cannot be had, where touching them would raise SIGBUS.
bool populate(std::span<std::byte> bytes, int node) {
    prefer_node(bytes, node);
    if (madvise(bytes.data(), bytes.size(), MADV_POPULATE_WRITE) == 0) return true;
    if (errno != EINVAL) return false;
    touch(bytes);  // Linux before 5.14
    return true;
}

Mapping map(std::size_t size, int flags) {
    void* at = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (at == MAP_FAILED) return nullptr;
    return {static_cast<std::byte*>(at), [size](std::byte* start) { munmap(start, size); }};
}

Mapping map_hugetlb(std::size_t size, std::size_t page_size, int size_flag, int node, std::size_t spare) {
    if (size < page_size / 2) return nullptr;
    size = round_up(size, page_size);
    if (!map(size + round_up(spare, page_size), MAP_HUGETLB | size_flag)) return nullptr;
    const Mapping mapping = map(size, MAP_HUGETLB | size_flag);
    return mapping && populate({mapping.get(), size}, node) ? mapping : nullptr;
}

Mapping map_transparent(std::size_t size, int node, bool on_demand) {
    const Mapping mapping = map(size + huge_page, 0);
    if (!mapping) return nullptr;
    const auto address = reinterpret_cast<std::uintptr_t>(mapping.get());
    const std::span bytes{mapping.get() + (round_up(address, huge_page) - address), size};
    madvise(bytes.data(), size, MADV_HUGEPAGE);
    return on_demand || populate(bytes, node) ? Mapping{mapping, bytes.data()} : nullptr;
}

Mapping map_buffers(std::size_t size, int node, const MemoryNeeds& needs) {
    if (!needs.can_wait) {
        if (auto mapping = map_hugetlb(size, huge_page, MAP_HUGE_2MB, node, needs.spare_hugetlb)) return mapping;
        if (auto mapping = map_hugetlb(size, giant_page, MAP_HUGE_1GB, node, needs.spare_hugetlb)) return mapping;
    }
    if (auto mapping = map_transparent(size, node, needs.can_wait)) return mapping;
    throw Error{
        fmt::format("cannot allocate {} MB for the buffers: {}; use fewer or smaller buffers, or raise the "
                    "process's memory limit",
                    round_up(size, 1'000'000) / 1'000'000, std::strerror(errno))};
}

}  // namespace

std::vector<StreamMemory> provide_memory(std::span<const StreamConfig> streams, const MemoryNeeds& needs) {
    const auto& nodes = needs.nodes;
    std::map<int, std::size_t> sizes;
    std::vector<std::size_t> offsets(streams.size());
    for (std::size_t i = 0; i < streams.size(); ++i) {
        if (!streams[i].memory.empty()) continue;
        offsets[i] = round_up(sizes[nodes[i]], alignment(streams[i]));
        sizes[nodes[i]] = offsets[i] + stride(streams[i]) * streams[i].buffers;
    }
    std::map<int, Mapping> mappings;
    for (const auto& [node, size] : sizes) mappings[node] = map_buffers(size, node, needs);

    std::vector<StreamMemory> memory(streams.size());
    for (std::size_t i = 0; i < streams.size(); ++i) {
        const StreamConfig& stream = streams[i];
        for (const auto given : stream.memory)
            touch(memory[i].buffers.emplace_back(given.first(stream.buffer_bytes())));
        if (!stream.memory.empty()) continue;
        memory[i].owner = mappings[nodes[i]];
        std::byte* first = mappings[nodes[i]].get() + offsets[i];
        for (std::size_t n = 0; n < stream.buffers; ++n)
            memory[i].buffers.emplace_back(first + n * stride(stream), stream.buffer_bytes());
    }
    return memory;
}

}  // namespace rocerx::receiver
