// Preloaded into a receiver, this makes a `net_null0,no-rx=1` port answer every poll with a full burst of the reference
// workload. At exit it prints how fast they were taken.
#include <dlfcn.h>
#include <rte_ethdev.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "frames.hpp"

namespace rocerx::bench {
namespace {

using Clock = std::chrono::steady_clock;

/// As many as a descriptor ring holds. The pool has no cache, so they are used in turn, as a NIC's would be.
constexpr unsigned ring_frames = 4095;
constexpr std::uint64_t frames_between_marks = 1 << 16;
constexpr std::chrono::milliseconds warm_up{100};
constexpr unsigned psn_at = wire::ethernet_size + wire::ipv4_size + wire::udp_size + 8;

std::uint32_t icrc_of(std::uint32_t psn) {
    std::array<std::uint8_t, wire::max_frame_size + 2 * kernels::slack> room{};
    std::uint8_t* const frame = &room[kernels::slack];
    return wire::load_le<std::uint32_t>(frame + build_send(frame, Transport::ud, psn) - wire::icrc_size);
}

class EndlessPort {
public:
    EndlessPort()
        : pool_{rte_pktmbuf_pool_create("endless", ring_frames, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY)} {
        if (!pool_) rte_exit(EXIT_FAILURE, "endless port: the EAL has no memory for the frames; raise -m\n");
        std::vector<rte_mbuf*> mbufs(ring_frames);
        if (rte_pktmbuf_alloc_bulk(pool_, mbufs.data(), ring_frames) != 0) std::abort();
        for (rte_mbuf* mbuf : mbufs) size_ = build_send(rte_pktmbuf_mtod(mbuf, std::uint8_t*), Transport::ud, 0);
        rte_pktmbuf_free_bulk(mbufs.data(), ring_frames);
        // A CRC is affine, so the halves of the PSN change it independently.
        for (std::uint32_t half = 0; half < low_.size(); ++half) {
            low_[half] = icrc_of(half);
            high_[half] = icrc_of(half << 12) ^ low_[0];
        }
    }
    EndlessPort(const EndlessPort&) = delete;
    EndlessPort& operator=(const EndlessPort&) = delete;

    ~EndlessPort() {
        const std::chrono::duration<double, std::micro> time = last_.time - warm_.time;
        if (time.count() > 0)
            std::fprintf(stderr, "endless port: %.4f Mpps\n", double(last_.frames - warm_.frames) / time.count());
    }

    std::uint16_t fill(std::span<rte_mbuf*> mbufs) noexcept {
        if (rte_mempool_get_bulk(pool_, reinterpret_cast<void**>(mbufs.data()), mbufs.size()) != 0) return 0;
        if (frames_ == 0 || frames_ - last_.frames >= frames_between_marks) mark();
        const std::uint32_t size = size_;
        wire::Psn psn{frames_};
        for (rte_mbuf* mbuf : mbufs) {
            auto* const frame = rte_pktmbuf_mtod(mbuf, std::uint8_t*);
            wire::store_le(frame + psn_at, rte_cpu_to_be_32(psn.value()));
            wire::store_le(frame + size - wire::icrc_size, low_[psn.value() & 0xfff] ^ high_[psn.value() >> 12]);
            mbuf->pkt_len = mbuf->data_len = size;
            psn = psn + 1;
        }
        frames_ += mbufs.size();
        return mbufs.size();
    }

private:
    struct Mark {
        Clock::time_point time;
        std::uint64_t frames = 0;
    };

    void mark() noexcept {
        last_ = {Clock::now(), frames_};
        if (frames_ == 0) start_ = last_.time;
        if (last_.time - start_ < warm_up) warm_ = last_;
    }

    rte_mempool* pool_;
    std::uint32_t size_ = 0;
    std::array<std::uint32_t, 1 << 12> low_{}, high_{};
    std::uint64_t frames_ = 0;
    Clock::time_point start_;
    Mark warm_, last_;
};

std::uint16_t on_poll(std::uint16_t, std::uint16_t, rte_mbuf** mbufs, std::uint16_t, std::uint16_t room, void* port) {
    return static_cast<EndlessPort*>(port)->fill({mbufs, room});
}

}  // namespace
}  // namespace rocerx::bench

extern "C" int rte_eth_dev_start(std::uint16_t port_id) {
    static rocerx::bench::EndlessPort port;
    if (!rte_eth_add_rx_callback(port_id, 0, rocerx::bench::on_poll, &port)) return -rte_errno;
    return reinterpret_cast<decltype(&rte_eth_dev_start)>(dlsym(RTLD_NEXT, "rte_eth_dev_start"))(port_id);
}
