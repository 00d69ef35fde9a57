#include "connectx.hpp"

#include <gtest/gtest.h>
#include <rte_eth_ring.h>
#include <rte_malloc.h>

#include <bit>
#include <map>
#include <thread>

#include "dpdk/sanitizer.hpp"
#include "wire/frame.hpp"

namespace rocerx::dpdk::test {
namespace {

constexpr unsigned ring_queues = 16;

std::map<std::uint16_t, Connectx*> cards;

std::uint16_t check_burst(std::uint16_t, std::uint16_t, rte_mbuf**, std::uint16_t count, std::uint16_t room, void*) {
    if (room == 0 || room % 4) ADD_FAILURE() << "the vector path rounds a burst of " << room << " down";
    return count;
}

rte_mbuf* allocate(rte_mempool* pool) {
    rte_mbuf* mbuf = nullptr;
    if (rte_mempool_get(pool, reinterpret_cast<void**>(&mbuf)) != 0) throw std::runtime_error{"the pool ran empty"};
    sanitizer::taken({&mbuf, 1});
    rte_pktmbuf_reset(mbuf);
    return mbuf;
}

void append(rte_mbuf* mbuf, std::span<const std::uint8_t> bytes) {
    std::memcpy(rte_pktmbuf_append(mbuf, bytes.size()), bytes.data(), bytes.size());
}

/// As MPRQ does: a stride with headroom, and nothing behind the frame.
void attach_stride(rte_mbuf* mbuf, std::size_t size) {
    struct Stride {
        rte_mbuf_ext_shared_info shared{};
        Bytes bytes;
    };
    auto* stride = new Stride{.bytes = Bytes(RTE_PKTMBUF_HEADROOM + size)};
    stride->shared.free_cb = [](void*, void* opaque) { delete static_cast<Stride*>(opaque); };
    stride->shared.fcb_opaque = stride;
    rte_mbuf_ext_refcnt_set(&stride->shared, 1);
    rte_pktmbuf_attach_extbuf(mbuf, stride->bytes.data(), RTE_BAD_IOVA, stride->bytes.size(), &stride->shared);
    rte_pktmbuf_reset_headroom(mbuf);
}

}  // namespace

Connectx::Connectx(Card model) : card{model}, queues_(ring_queues) {
    const std::string name = "card" + std::to_string(cards.size());
    std::vector<rte_ring*> in, out;
    for (const Queue& queue : queues_) in.push_back(queue.in.get()), out.push_back(queue.out.get());
    port_ = rte_eth_from_rings(name.c_str(), in.data(), ring_queues, out.data(), ring_queues, 0);
    device_ = "net_ring_" + name;
    EXPECT_EQ(__real_rte_eth_dev_configure(port_, ring_queues, ring_queues, &conf), 0);
    for (unsigned i = 0; i < ring_queues; ++i) {
        EXPECT_EQ(__real_rte_eth_rx_queue_setup(port_, i, 512, 0, nullptr, placeholder_.get()), 0);
        EXPECT_EQ(__real_rte_eth_tx_queue_setup(port_, i, 512, 0, nullptr), 0);
        queues_[i].burst_check = rte_eth_add_rx_callback(port_, i, check_burst, nullptr);
    }
    cards[port_] = this;
}

Connectx::~Connectx() {
    cards.erase(port_);
    for (unsigned i = 0; i < ring_queues; ++i) {
        rte_eth_remove_rx_callback(port_, i, queues_[i].burst_check);
        rte_free(const_cast<rte_eth_rxtx_callback*>(queues_[i].burst_check));
    }
    rte_eal_hotplug_remove("vdev", device_.c_str());
}

Connectx* Connectx::at(std::uint16_t port) { return cards.contains(port) ? cards.at(port) : nullptr; }

int Connectx::violation(int error, const char* rule) {
    ADD_FAILURE() << "mlx5: " << rule;
    return -error;
}

void Connectx::describe(rte_eth_dev_info& info) const {
    info.driver_name = "mlx5_pci";
    info.max_rx_queues = card.max_rx_queues;
    info.max_tx_queues = card.max_tx_queues;
    info.max_rx_pktlen = 65536;
    info.rx_offload_capa = RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_TIMESTAMP | RTE_ETH_RX_OFFLOAD_SCATTER;
    info.flow_type_rss_offloads = RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP;
}

int Connectx::isolate(bool on) {
    if (started) return violation(EBUSY, "a started port cannot change its isolation");
    isolated = on;
    return 0;
}

int Connectx::configure(unsigned rx_queues, unsigned tx_queues, const rte_eth_conf& wanted) {
    if (started) return violation(EBUSY, "a started port cannot be configured");
    if (rx_queues > card.max_rx_queues || tx_queues > card.max_tx_queues) return violation(EINVAL, "too many queues");
    if (wanted.rxmode.offloads & RTE_ETH_RX_OFFLOAD_SCATTER) return violation(EINVAL, "scatter ends the vector path");
    if (wanted.rxmode.mtu < card.mtu) return violation(EINVAL, "mbufs must hold what the interface's MTU lets in");
    conf = wanted;
    rx_queues_ = rx_queues;
    tx_queues_ = tx_queues;
    for (Queue& queue : queues_) queue.pool = nullptr, queue.transmits = false;
    return 0;
}

int Connectx::set_mtu(std::uint16_t mtu) {
    if (mtu < card.mtu) return violation(EINVAL, "the MTU is the kernel's too, and must not be lowered");
    card.mtu = mtu;
    return 0;
}

int Connectx::set_up_rx_queue(unsigned queue, unsigned descriptors, rte_mempool* pool) {
    if (started || queue >= rx_queues_) return violation(EINVAL, "the queue is not configured, or is running");
    if (rte_pktmbuf_data_room_size(pool) < RTE_PKTMBUF_HEADROOM + conf.rxmode.mtu + 18)
        return violation(ENOSPC, "without scatter, the largest frame must fit one mbuf");
    queues_[queue].pool = pool;
    queues_[queue].descriptors = std::bit_ceil(descriptors);
    return 0;
}

int Connectx::set_up_tx_queue(unsigned queue) {
    if (started || queue >= tx_queues_) return violation(EINVAL, "the queue is not configured, or is running");
    queues_[queue].transmits = true;
    return 0;
}

int Connectx::start() {
    if (rx_queues_ == 0) return violation(EINVAL, "the port is not configured");
    for (unsigned i = 0; i < rx_queues_; ++i) {
        Queue& queue = queues_[i];
        if (!queue.pool) return violation(EINVAL, "a receive queue was not set up");
        while (queue.posted.size() < queue.descriptors) queue.posted.push_back(allocate(queue.pool));
    }
    started = true;
    return 0;
}

void Connectx::stop() {
    started = false;
    rules.clear();
    sent();
    for (Queue& queue : queues_) {
        while (void* mbuf = queue.in.pop()) queue.posted.push_back(static_cast<rte_mbuf*>(mbuf));
        free_mbufs(queue.posted);
        queue.posted.clear();
    }
}

rte_mbuf* Connectx::to_mbuf(Bytes frame, rte_mempool* pool) const {
    rte_mbuf* mbuf = allocate(pool);
    if (card.shape == Shape::external) attach_stride(mbuf, frame.size());
    if (card.shape == Shape::no_slack) mbuf->data_off = 0;
    if (card.shape == Shape::stripped_vlan && wire::load16(&frame[12]) == wire::ether_type::vlan) {
        mbuf->vlan_tci = wire::load16(&frame[14]);
        mbuf->ol_flags |= RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED;
        frame.erase(frame.begin() + 12, frame.begin() + 16);
    }
    const std::size_t head = card.shape == Shape::chained ? 37 : frame.size();
    append(mbuf, std::span{frame}.first(head));
    if (head == frame.size()) return mbuf;
    rte_mbuf* rest = allocate(pool);
    append(rest, std::span{frame}.subspan(head));
    rte_pktmbuf_chain(mbuf, rest);
    return mbuf;
}

std::optional<unsigned> Connectx::arrive(const Bytes& frame, const std::function<void(rte_mbuf&)>& mark) {
    count("rx_phy_packets", 1);
    if (frame.size() > card.mtu + 18U) return count("rx_oversize_pkts_phy", 1), std::nullopt;
    count("rx_unicast_packets", 1);
    auto index = started ? steer(frame) : std::nullopt;
    if (!index && started && !isolated) index = 0;
    if (!index) return to_kernel.push_back(frame), std::nullopt;

    // A frame takes the place of a posted mbuf, which a real driver replaces as soon as the frame is read.
    Queue& queue = queues_[*index];
    while (queue.in.size() >= queue.descriptors) {
        if (drop_when_full) return count("imissed", 1), std::nullopt;
        std::this_thread::yield();
    }
    const std::size_t segments = card.shape == Shape::chained ? 2 : 1;
    while (!queue.posted.empty() && queue.posted.size() + segments * queue.in.size() >= queue.descriptors) {
        free_mbufs({&queue.posted.back(), 1});
        queue.posted.pop_back();
    }
    rte_mbuf* mbuf = to_mbuf(frame, queue.pool);
    if (mark) mark(*mbuf);
    sanitizer::giving({&mbuf, 1});
    queue.in.push(mbuf);
    count("ipackets", 1);
    return index;
}

std::vector<Bytes> Connectx::sent() {
    std::vector<Bytes> frames;
    for (Queue& queue : queues_) {
        while (auto* mbuf = static_cast<rte_mbuf*>(queue.out.pop())) {
            sanitizer::taken({&mbuf, 1});
            if (!queue.transmits) violation(EINVAL, "a frame was sent on a queue that was not set up");
            const auto* data = rte_pktmbuf_mtod(mbuf, const std::uint8_t*);
            frames.emplace_back(data, data + mbuf->data_len);
            free_mbufs({&mbuf, 1});
        }
    }
    return frames;
}

void Connectx::count(const std::string& counter, std::uint64_t more) {
    const std::lock_guard lock{mutex_};
    counters_[counter] += more;
}

/// A card that has been up for a while: no counter starts at 0.
CounterValues Connectx::counters() {
    const std::lock_guard lock{mutex_};
    CounterValues values;
    for (const char* name : {"ipackets", "imissed", "ierrors", "rx_nombuf", "rx_phy_packets", "rx_unicast_packets",
                             "rx_phy_discard_packets", "rx_prio3_buf_discard_packets", "rx_oversize_pkts_phy",
                             "rx_vport_rdma_unicast_packets"})
        values[name] = 1000 + counters_[name];
    return values;
}

}  // namespace rocerx::dpdk::test
