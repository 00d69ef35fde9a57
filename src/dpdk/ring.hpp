// An rte_ring of pointers in memory of its own, so that it works with no EAL, and after the EAL has ended.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

struct rte_ring;

namespace rocerx::dpdk {

/// How many threads may use one end of a ring at a time. `many` costs a locked instruction for each call.
enum class Threads { one, many };

/// A lock-free queue, first in, first out. It does not own what the pointers refer to.
class Ring {
public:
    /// Holds exactly `capacity` pointers. Throws Error if that is beyond an rte_ring.
    Ring(std::size_t capacity, Threads producers, Threads consumers);

    /// False if the ring is full.
    bool push(void* item) noexcept { return push({&item, 1}) == 1; }
    /// Null if the ring is empty.
    void* pop() noexcept {
        void* item = nullptr;
        pop({&item, 1});
        return item;
    }

    /// These move as many as they can, from the front of `items`, and return that number.
    std::size_t push(std::span<void* const> items) noexcept;
    std::size_t pop(std::span<void*> items) noexcept;

    /// Any thread.
    std::size_t size() const noexcept;

    rte_ring* get() const noexcept { return ring_.get(); }

private:
    struct Free {
        void operator()(rte_ring* ring) const noexcept;
    };
    std::unique_ptr<rte_ring, Free> ring_;
};

}  // namespace rocerx::dpdk
