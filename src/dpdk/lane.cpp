#include "dpdk/lane.hpp"

#include <algorithm>

namespace rocerx::dpdk {
namespace {

static_assert(burst_size <= crew_burst_size && crew_burst_size <= pipeline::max_burst);

constexpr Time advance_interval = std::chrono::milliseconds{1};
/// A virtual port's ring can be deeper than `rx_descriptors`; memif's holds up to this many.
constexpr std::int64_t deepest_virtual_ring = 16384;

std::span<void*> as_items(std::span<rte_mbuf*> mbufs) noexcept {
    return {reinterpret_cast<void**>(mbufs.data()), mbufs.size()};
}

}  // namespace

Exchange::Exchange(const PortPlan& port, unsigned lanes) {
    const Threads others = lanes > 2 ? Threads::many : Threads::one;
    for (unsigned i = 0; lanes > 1 && i < lanes; ++i)
        inboxes.emplace_back(port.config.rx_descriptors, others, Threads::one);
    if (port.tx_queues > 0 && port.tx_queues < lanes) outbox.emplace(tx_descriptors, others, Threads::one);
}

Exchange::~Exchange() {
    std::array<rte_mbuf*, burst_size> mbufs{};
    while (const auto count = outbox ? outbox->pop(as_items(mbufs)) : 0) free_mbufs({mbufs.data(), count});
}

Lane::Lane(const Port& port, const LanePlan& plan, Exchange& exchange, pipeline::Pipeline& pipeline)
    : port_{port},
      port_id_{port.id()},
      index_{static_cast<std::uint16_t>(plan.index)},
      has_tx_queue_{index_ < port.plan().tx_queues},
      exchange_{exchange},
      inbox_{exchange.inboxes.empty() ? nullptr : &exchange.inboxes[index_]},
      pipeline_{pipeline},
      budget_{index_ < port.plan().rx_queues ? INT64_MAX : 0},
      burst_{port, plan.helpers.empty() ? burst_size : crew_burst_size} {}

std::size_t Lane::poll() noexcept {
    // Read first, so that a short burst proves that all that arrived by now_ has been seen, whatever stalled us.
    now_ = clock_.now();
    const unsigned queued = poll_queue(), passed = inbox_ ? poll_inbox() : 0;
    const unsigned frames = queued + passed;
    if (frames == 0 || now_ >= advance_due_) {
        // A stream whose frames wait in a backlog is not silent, so timeouts wait for up to a ring of frames.
        const bool backlog = std::max(queued, passed) == burst_.room().size();
        overdue_frames_ += frames;
        if (!backlog || overdue_frames_ > port_.plan().config.rx_descriptors) advance();
    }
    if (index_ == 0 && exchange_.outbox) send_outbox();
    return frames;
}

bool Lane::advance() noexcept {
    const bool more = pipeline_.advance(now_);
    reply();
    advance_due_ = more ? now_ : now_ + advance_interval;
    if (!more) overdue_frames_ = 0;
    return more;
}

void Lane::serve_requests() noexcept {
    now_ = clock_.now();
    while (advance()) continue;
}

unsigned Lane::poll_queue() noexcept {
    if (drained()) return 0;
    auto held = InterruptGate::hold(port_.gate());
    const unsigned count = rte_eth_rx_burst(port_id_, index_, burst_.room().data(), burst_.room().size());
    held = {};
    if (draining_) [[unlikely]]
        budget_ = count ? budget_ - count : 0;
    if (count) process(count);
    return count;
}

unsigned Lane::poll_inbox() noexcept {
    const unsigned count = inbox_->pop(as_items(burst_.room()));
    if (count) process(count);
    return count;
}

void Lane::process(unsigned count) noexcept {
    const auto frames = burst_.view(count, now_);
    pipeline_.process(frames, now_);
    reply();
    if (inbox_) hand_off(frames, pipeline_.handoffs());
    burst_.release();
}

/// One push for each owner, with its frames in the order of their arrival.
void Lane::hand_off(std::span<const wire::Frame> frames, std::span<const pipeline::Handoff> handoffs) noexcept {
    for (std::size_t first = 0; first < handoffs.size(); ++first) {
        if (!burst_.room()[handoffs[first].index]) continue;  // it went with an earlier frame of its owner
        const unsigned owner = handoffs[first].owner;
        std::array<rte_mbuf*, crew_burst_size> mbufs;
        std::array<unsigned, crew_burst_size> indices;
        std::size_t count = 0;
        for (const auto& handoff : handoffs.subspan(first)) {
            if (handoff.owner != owner) continue;
            indices[count] = handoff.index;
            mbufs[count++] = burst_.take(handoff.index);
        }
        const std::size_t passed = exchange_.inboxes[owner].push(as_items({mbufs.data(), count}));
        if (passed == count) continue;
        for (std::size_t i = passed; i < count; ++i) pipeline_.drop_unprocessed(frames[indices[i]], Drop::handoff_full);
        free_mbufs({&mbufs[passed], count - passed});
    }
}

void Lane::reply() noexcept {
    for (auto replies = pipeline_.replies(); !replies.empty();) {
        const std::size_t count = std::min<std::size_t>(replies.size(), burst_size);
        send_copies(replies.first(count));
        replies = replies.subspan(count);
    }
}

void Lane::send_copies(std::span<const std::span<const std::uint8_t>> frames) noexcept {
    std::array<rte_mbuf*, burst_size> mbufs;
    std::size_t count = 0;
    for (const auto frame : frames) {
        if (frame.size() > port_.plan().frame_size || !port_.pool().allocate({&mbufs[count], 1})) continue;
        std::memcpy(rte_pktmbuf_append(mbufs[count++], frame.size()), frame.data(), frame.size());
    }
    count_tx_dropped(frames.size() - count);
    transmit({mbufs.data(), count});
}

void Lane::send_outbox() noexcept {
    std::array<rte_mbuf*, burst_size> mbufs;
    if (const auto count = exchange_.outbox->pop(as_items(mbufs))) transmit({mbufs.data(), count});
}

/// Never waits: RC recovers from a lost reply, while a stalled lcore loses data.
void Lane::transmit(std::span<rte_mbuf*> mbufs) noexcept {
    sanitizer::giving(mbufs);
    std::size_t sent = 0;
    if (has_tx_queue_) {
        const auto held = InterruptGate::hold(port_.gate());
        sent = rte_eth_tx_burst(port_id_, index_, mbufs.data(), mbufs.size());
    } else if (exchange_.outbox) {
        sent = exchange_.outbox->push(as_items(mbufs));
    }
    if (sent == mbufs.size()) return;
    count_tx_dropped(mbufs.size() - sent);
    free_mbufs(mbufs.subspan(sent));
}

void Lane::count_tx_dropped(std::size_t count) noexcept {
    tx_dropped_.store(tx_dropped() + count, std::memory_order_relaxed);
}

void Lane::begin_drain() noexcept {
    draining_ = true;
    budget_ = std::min(budget_, std::max<std::int64_t>(deepest_virtual_ring, 2 * port_.plan().config.rx_descriptors));
}

void Lane::finish() noexcept {
    while (poll() > 0) continue;
    pipeline_.finish(clock_.now());
}

}  // namespace rocerx::dpdk
