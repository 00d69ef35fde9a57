// One pipeline with its queues: the loop that every frame passes through.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "dpdk/burst.hpp"
#include "dpdk/clock.hpp"
#include "dpdk/ring.hpp"
#include "pipeline/pipeline.hpp"

namespace rocerx::dpdk {

/// The rings between the lanes of one port. A port with one lane has none.
struct Exchange {
    Exchange(const PortPlan& port, unsigned lanes);
    Exchange(const Exchange&) = delete;
    Exchange& operator=(const Exchange&) = delete;
    /// Frees the replies that came too late to be sent.
    ~Exchange();

    std::vector<Ring> inboxes;   ///< for each lane, the frames that arrived on another's queue
    std::optional<Ring> outbox;  ///< replies of the lanes that have no transmit queue, for lane 0 to send
};

/// One thread drives it.
class alignas(64) Lane {
public:
    Lane(const Port& port, const LanePlan& plan, Exchange& exchange, pipeline::Pipeline& pipeline);

    /// One burst from the queue and one from the inbox, and what else is due. Returns the number of frames.
    std::size_t poll() noexcept;

    /// Serves the requests that wait, ahead of any frame.
    void serve_requests() noexcept;

    /// From now on, the queue is read only until it runs dry, or has given several times what it holds.
    void begin_drain() noexcept;
    bool drained() const noexcept { return budget_ <= 0; }

    /// Once every lane of the port is drained: empties the inbox and delivers the open buffers.
    void finish() noexcept;

    /// Any thread.
    std::uint64_t tx_dropped() const noexcept { return tx_dropped_.load(std::memory_order_relaxed); }
    const Burst& burst() const noexcept { return burst_; }

private:
    unsigned poll_queue() noexcept;
    unsigned poll_inbox() noexcept;
    bool advance() noexcept;
    void process(unsigned count) noexcept;
    void hand_off(std::span<const wire::Frame> frames, std::span<const pipeline::Handoff> handoffs) noexcept;
    void reply() noexcept;
    void send_copies(std::span<const std::span<const std::uint8_t>> frames) noexcept;
    void send_outbox() noexcept;
    void transmit(std::span<rte_mbuf*> mbufs) noexcept;
    void count_tx_dropped(std::size_t count) noexcept;

    const Port& port_;
    const std::uint16_t port_id_, index_;
    const bool has_tx_queue_;
    Exchange& exchange_;
    Ring* const inbox_;
    pipeline::Pipeline& pipeline_;
    Clock clock_;
    Time now_{}, advance_due_{};
    std::uint64_t overdue_frames_ = 0;  ///< taken since advance_due_
    std::int64_t budget_;               ///< frames still to take from the queue
    bool draining_ = false;
    std::atomic<std::uint64_t> tx_dropped_ = 0;
    Burst burst_;
};

}  // namespace rocerx::dpdk
