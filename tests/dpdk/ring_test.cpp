#include "dpdk/ring.hpp"

#include <gtest/gtest.h>

#include <array>
#include <thread>
#include <vector>

namespace rocerx::dpdk {
namespace {

TEST(Ring, HoldsExactlyItsCapacityInOrderWithNoEal) {
    for (const std::size_t capacity : {1, 4, 5}) {
        Ring ring{capacity, Threads::one, Threads::one};
        std::array<int, 6> items{};
        for (std::size_t i = 0; i <= capacity; ++i) EXPECT_EQ(ring.push(&items[i]), i < capacity);
        EXPECT_EQ(ring.size(), capacity);
        for (std::size_t i = 0; i < capacity; ++i) EXPECT_EQ(ring.pop(), &items[i]);
        EXPECT_EQ(ring.pop(), nullptr);
    }
}

TEST(Ring, PassesEachItemOnceAmongManyThreads) {
    constexpr std::size_t share = 2000;
    Ring ring{256, Threads::many, Threads::many};
    std::vector<int> visits(2 * share);
    {
        std::vector<std::jthread> threads;
        for (const std::size_t first : {std::size_t{0}, share}) {
            threads.emplace_back([&, first] {
                for (std::size_t i = first; i < first + share; ++i)
                    while (!ring.push(&visits[i])) std::this_thread::yield();
            });
            threads.emplace_back([&] {
                for (std::size_t taken = 0; taken < share; std::this_thread::yield())
                    for (void* item = nullptr; taken < share && (item = ring.pop()); ++taken)
                        ++*static_cast<int*>(item);
            });
        }
    }
    EXPECT_EQ(visits, std::vector<int>(2 * share, 1));
}

}  // namespace
}  // namespace rocerx::dpdk
