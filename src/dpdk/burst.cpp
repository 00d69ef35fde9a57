#include "dpdk/burst.hpp"

namespace rocerx::dpdk {
namespace {

/// A jumbo frame. A longer one is no RoCE, and is cut.
constexpr std::size_t bounce_size = 9728;
constexpr std::size_t scratch_stride = kernels::slack + bounce_size;
/// A NIC clock that follows PTP runs 37 s ahead of UTC; one that counts ticks from power-on is decades off.
constexpr Time clock_tolerance = std::chrono::minutes{1};

}  // namespace

Burst::Burst(const Port& port, unsigned size)
    : size_{size},
      special_flags_{borrowed | RTE_MBUF_F_RX_VLAN_STRIPPED | RTE_MBUF_F_RX_IP_CKSUM_BAD | port.timestamps().flag},
      timestamps_{port.timestamps()},
      scratch_(size * scratch_stride + kernels::slack) {}

void Burst::view_special(unsigned index, Time now) noexcept {
    const rte_mbuf& mbuf = *mbufs_[index];
    wire::Frame& frame = frames_[index];
    if (mbuf.ol_flags & borrowed || !is_plain(mbuf, plain_pool_)) plain_pool_ = nullptr;
    if (mbuf.nb_segs > 1 || !has_slack(mbuf)) bounce(index);
    if (mbuf.ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED)
        frame.stripped_tag = mbuf.ol_flags & RTE_MBUF_F_RX_QINQ_STRIPPED ? mbuf.vlan_tci_outer : mbuf.vlan_tci;
    if ((mbuf.ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) == RTE_MBUF_F_RX_IP_CKSUM_BAD)
        bad_checksum_.store(true, std::memory_order_relaxed);
    if (mbuf.ol_flags & timestamps_.flag) {
        const Time stamp{*RTE_MBUF_DYNFIELD(&mbuf, timestamps_.offset, const rte_mbuf_timestamp_t*)};
        if (stamp > now - clock_tolerance && stamp < now + clock_tolerance) {
            frame.time = stamp;
        } else {
            foreign_time_.store(true, std::memory_order_relaxed);
        }
    }
}

void Burst::bounce(unsigned index) noexcept {
    std::uint8_t* const copy = &scratch_[index * scratch_stride + kernels::slack];
    std::size_t size = 0;
    for (const rte_mbuf* segment = mbufs_[index]; segment; segment = segment->next) {
        const std::size_t part = std::min<std::size_t>(segment->data_len, bounce_size - size);
        std::memcpy(copy + size, rte_pktmbuf_mtod(segment, const void*), part);
        size += part;
    }
    frames_[index].data = copy;
    frames_[index].size = size;
}

}  // namespace rocerx::dpdk
