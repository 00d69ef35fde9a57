// An mbuf pool that is never freed under an mbuf still in use.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

struct rte_mbuf;
struct rte_mempool;

namespace rocerx::dpdk {

class Pool {
public:
    /// Touches every mbuf, so that no lcore meets a new page. Throws Error, naming `port`.
    Pool(std::string_view port, unsigned mbufs, std::uint32_t frame_size, int numa_node);
    Pool(const Pool&) = delete;
    Pool& operator=(const Pool&) = delete;
    /// Some drivers keep mbufs while stopped (net_tap does), and a virtual link may hold some. Such a pool lives on
    /// until a later sweep() finds it whole.
    ~Pool();

    /// Frees the pools whose owners are gone and whose mbufs have all come back.
    static void sweep() noexcept;

    /// Fills all of `mbufs` with empty ones, or none of it.
    bool allocate(std::span<rte_mbuf*> mbufs) const noexcept;

    rte_mempool* get() const noexcept { return pool_; }

private:
    rte_mempool* pool_;
};

/// Frees mbufs of any pool and any kind.
void free_mbufs(std::span<rte_mbuf*> mbufs) noexcept;

/// Gives a thread that is no lcore its own mempool caches, without which each use of a pool is a locked instruction.
void register_this_thread() noexcept;

}  // namespace rocerx::dpdk
