#include "dpdk/ring.hpp"

#include "dpdk/sanitizer.hpp"

// ThreadSanitizer knows no barriers, so it gets the ring's C11 form. There, a thread that waits for its turn at the
// tail must also acquire the work of the thread ahead, which it is about to publish with its own.
#ifdef ROCERX_THREAD_SANITIZER
#undef RTE_USE_C11_MEM_MODEL
#define RTE_USE_C11_MEM_MODEL
#include <rte_pause.h>
#define rte_wait_until_equal_32(address, value, order) rte_wait_until_equal_32(address, value, __ATOMIC_ACQUIRE)
#endif

#include <fmt/core.h>
#include <rte_ring.h>

#include <algorithm>
#include <cstdlib>
#include <new>
#include <rocerx/error.hpp>

namespace rocerx::dpdk {

Ring::Ring(std::size_t capacity, Threads producers, Threads consumers) {
    if (capacity >= 1U << 28) throw Error{fmt::format("a ring cannot hold {} entries", capacity)};
    const auto bytes = rte_ring_get_memsize(rte_align32pow2(capacity + 1));
    ring_.reset(static_cast<rte_ring*>(std::aligned_alloc(alignof(rte_ring), bytes)));
    if (!ring_) throw std::bad_alloc{};
    const unsigned flags = RING_F_EXACT_SZ | (producers == Threads::one ? RING_F_SP_ENQ : 0) |
                           (consumers == Threads::one ? RING_F_SC_DEQ : 0);
    if (rte_ring_init(get(), "rocerx", capacity, flags) != 0) throw Error{"DPDK could not set up a ring"};
}

void Ring::Free::operator()(rte_ring* ring) const noexcept { std::free(ring); }

std::size_t Ring::push(std::span<void* const> items) noexcept {
    return rte_ring_enqueue_burst(get(), items.data(), items.size(), nullptr);
}

std::size_t Ring::pop(std::span<void*> items) noexcept {
    return rte_ring_dequeue_burst(get(), items.data(), items.size(), nullptr);
}

std::size_t Ring::size() const noexcept {
    // rte_ring_count reads the same two words, but not as atomics.
    const std::uint32_t taken = __atomic_load_n(&ring_->cons.tail, __ATOMIC_ACQUIRE);
    const std::uint32_t given = __atomic_load_n(&ring_->prod.tail, __ATOMIC_ACQUIRE);
    return std::min(given - taken, ring_->capacity);
}

}  // namespace rocerx::dpdk
