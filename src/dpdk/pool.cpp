#include "dpdk/pool.hpp"

#include <fmt/core.h>

#include <list>
#include <mutex>
#include <rocerx/error.hpp>

#include "dpdk/compat.hpp"
#include "dpdk/sanitizer.hpp"
#include "dpdk/sizing.hpp"

namespace rocerx::dpdk {
namespace {

/// DPDK's pools are the process's, and so is the record of ours.
struct Record {
    std::mutex mutex;
    unsigned made = 0;
    std::list<rte_mempool*> retired;
};

Record& record() {
    static auto* record = new Record;  // a pool may be destroyed after the statics are
    return *record;
}

void touch(rte_mempool*, void*, void* object, unsigned) {
    const auto* mbuf = static_cast<rte_mbuf*>(object);
    std::memset(mbuf->buf_addr, 0, mbuf->buf_len);
}

struct Registration {
    const bool made = rte_lcore_id() == LCORE_ID_ANY && rte_thread_register() == 0;
    ~Registration() {
        if (made) rte_thread_unregister();
    }
};

}  // namespace

Pool::Pool(std::string_view port, unsigned mbufs, std::uint32_t frame_size, int numa_node) {
    if (mbuf_room(frame_size) > UINT16_MAX)
        throw ConfigError{fmt::format("port {}: no mbuf holds a frame of {} bytes; lower the MTU", port, frame_size)};
    sweep();
    const std::lock_guard lock{record().mutex};
    const auto name = fmt::format("rocerx_{}", record().made++);
    // Under --no-huge, all of the EAL's memory counts as node 0.
    const int node = rte_eal_has_hugepages() ? numa_node : SOCKET_ID_ANY;
    pool_ = rte_pktmbuf_pool_create(name.c_str(), mbufs, pool_cache_size, 0, mbuf_room(frame_size), node);
    if (!pool_)
        throw Error{
            fmt::format("port {}: cannot make a pool of {} mbufs ({} MB{}): {}. Give the EAL more memory "
                        "(hugepages, or -m under --no-huge), or lower rx_descriptors",
                        port, mbufs, pool_bytes(mbufs, frame_size) >> 20,
                        node < 0 ? "" : fmt::format(" on NUMA node {}", node), rte_strerror(rte_errno))};
    rte_mempool_obj_iter(pool_, touch, nullptr);
}

Pool::~Pool() {
    {
        const std::lock_guard lock{record().mutex};
        record().retired.push_back(pool_);
    }
    sweep();
}

void Pool::sweep() noexcept {
    const std::lock_guard lock{record().mutex};
    record().retired.remove_if([](rte_mempool* pool) {
        const bool whole = rte_mempool_full(pool);
        if (whole) rte_mempool_free(pool);
        return whole;
    });
}

bool Pool::allocate(std::span<rte_mbuf*> mbufs) const noexcept {
    if (rte_mempool_get_bulk(pool_, reinterpret_cast<void**>(mbufs.data()), mbufs.size()) != 0) return false;
    sanitizer::taken(mbufs);
    for (rte_mbuf* mbuf : mbufs) rte_pktmbuf_reset(mbuf);
    return true;
}

void free_mbufs(std::span<rte_mbuf*> mbufs) noexcept {
    sanitizer::giving(mbufs);
    rte_pktmbuf_free_bulk(mbufs.data(), mbufs.size());
}

void register_this_thread() noexcept { thread_local const Registration registration; }

}  // namespace rocerx::dpdk
