// A burst of received mbufs, seen as frames.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <vector>

#include "dpdk/compat.hpp"
#include "dpdk/port.hpp"
#include "dpdk/sanitizer.hpp"
#include "dpdk/sizing.hpp"
#include "kernels/kernel.hpp"
#include "wire/frame.hpp"

namespace rocerx::dpdk {

/// Fill room(), then view(), then release(). One thread at a time.
class Burst {
public:
    /// `size` is at most crew_burst_size.
    Burst(const Port& port, unsigned size);

    std::span<rte_mbuf*> room() noexcept { return {mbufs_.data(), size_}; }

    /// The first `count` mbufs of room(), at least one, which were polled at `now`. Reads only an mbuf's first cache
    /// line unless it is chained or has a timestamp.
    std::span<const wire::Frame> view(unsigned count, Time now) noexcept {
        sanitizer::taken({mbufs_.data(), count});
        count_ = count;
        const rte_mbuf& model = *mbufs_[0];
        rte_mempool* const pool = plain_pool_ = model.pool;
        // Most mbufs are like the first, so the tests are made of that one.
        const bool usual = !(model.ol_flags & borrowed) && is_plain(model, pool) && has_slack(model);
        const std::uint32_t room = usual ? model.buf_len - model.data_off - kernels::slack + 1 : 0;
        const std::uint64_t special = special_flags_, first = number_, state = state_of(model);
        for (unsigned i = 0; i < count; ++i) {
            const rte_mbuf& mbuf = *mbufs_[i];
            const std::uint32_t size = mbuf.data_len;
            frames_[i] = {.data = rte_pktmbuf_mtod(&mbuf, const std::uint8_t*), .size = size, .number = first + i};
            if (mbuf.ol_flags & special || state_of(mbuf) != state || mbuf.pool != pool || size >= room) [[unlikely]]
                view_special(i, now);
        }
        number_ = first + count;
        return {frames_.data(), count};
    }

    /// Takes an mbuf out of the burst; it is then the caller's to free.
    rte_mbuf* take(unsigned index) noexcept {
        plain_pool_ = nullptr;
        return std::exchange(mbufs_[index], nullptr);
    }

    /// Gives each mbuf back to its pool.
    void release() noexcept {
        if (plain_pool_) [[likely]] {
            sanitizer::giving({mbufs_.data(), count_});
            rte_mempool_put_bulk(plain_pool_, reinterpret_cast<void**>(mbufs_.data()), count_);
        } else {
            free_mbufs({mbufs_.data(), std::remove(mbufs_.data(), mbufs_.data() + count_, nullptr)});
        }
        plain_pool_ = nullptr;
        count_ = 0;
    }

    /// The NIC has flagged a wrong IPv4 header checksum. Any thread.
    bool saw_bad_checksum() const noexcept { return bad_checksum_.load(std::memory_order_relaxed); }
    /// A hardware timestamp was far from the time of day, and was not used. Any thread.
    bool saw_foreign_time() const noexcept { return foreign_time_.load(std::memory_order_relaxed); }

private:
    static constexpr std::uint64_t borrowed = RTE_MBUF_F_INDIRECT | RTE_MBUF_F_EXTERNAL;

    /// The data offset, the reference count, the number of segments and the port, which drivers set with one store.
    static std::uint64_t state_of(const rte_mbuf& mbuf) noexcept {
        static_assert(offsetof(rte_mbuf, port) == offsetof(rte_mbuf, data_off) + 6);
        return wire::load_le<std::uint64_t>(reinterpret_cast<const std::uint8_t*>(&mbuf) +
                                            offsetof(rte_mbuf, data_off));
    }
    /// Fit to go back to `pool` as it is, given that it is neither indirect nor external.
    static bool is_plain(const rte_mbuf& mbuf, const rte_mempool* pool) noexcept {
        return mbuf.pool == pool && mbuf.nb_segs == 1 && rte_mbuf_refcnt_read(&mbuf) == 1;
    }
    static bool has_slack(const rte_mbuf& mbuf) noexcept {
        return mbuf.data_off >= kernels::slack && mbuf.data_off + mbuf.data_len + kernels::slack <= mbuf.buf_len;
    }

    void view_special(unsigned index, Time now) noexcept;
    void bounce(unsigned index) noexcept;

    std::array<rte_mbuf*, crew_burst_size> mbufs_{};
    std::array<wire::Frame, crew_burst_size> frames_{};
    const unsigned size_;
    unsigned count_ = 0;
    rte_mempool* plain_pool_ = nullptr;  ///< null unless all mbufs are plain ones of this pool
    std::uint64_t number_ = 1;
    std::uint64_t special_flags_;
    TimestampField timestamps_;
    std::vector<std::uint8_t> scratch_;
    std::atomic<bool> bad_checksum_ = false, foreign_time_ = false;
};

}  // namespace rocerx::dpdk
