// What the packet-path benchmarks share: a ring of frames, and a pipeline with buffers larger than the cache.
#pragma once

#include <benchmark/benchmark.h>

#include <chrono>
#include <cstdlib>
#include <deque>
#include <map>
#include <random>

#include "pipeline/pipeline.hpp"
#include "traffic.hpp"

namespace rocerx::bench {

inline constexpr std::uint64_t total_bytes = 2 * 304128 * 920;

enum class Faults { none, loss, reordering, bad_icrc, wrong_qkey };

struct Workload {
    std::uint32_t size = 920;  ///< payload bytes in a packet
    Transport transport = Transport::ud;
    Layout layout = Layout::slots;
    Placement placement = Placement::psn;
    unsigned packets_per_message = 1;
    bool ipv6 = false, vlan = false;
    unsigned streams = 1;
    std::uint64_t buffer_bytes = 0;  ///< 0: a sixteenth of the stream's share of total_bytes
    Faults faults = Faults::none;
    std::string kernel;
    bool cold = false;  ///< frames are in no cache, as where a NIC writes to memory

    std::vector<StreamConfig> configure() const;
};

/// Touched, and in huge pages as mbufs and buffers are.
struct HugeMemory {
    explicit HugeMemory(std::size_t size);
    HugeMemory(const HugeMemory&) = delete;
    HugeMemory& operator=(const HugeMemory&) = delete;
    ~HugeMemory() { std::free(bytes.data()); }

    std::span<std::byte> bytes;
};

/// One such area for each index. It is kept, because touching takes long.
std::span<std::byte> arena(unsigned index, std::uint64_t size);

template <class Work>
double seconds_for(Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// As many frames as a descriptor ring holds, an mbuf apart.
class FrameRing {
public:
    static constexpr std::size_t size = 2048;

    explicit FrameRing(const Workload& workload);
    /// Builds the senders' next frames.
    std::span<const wire::Frame> refill();

private:
    Faults faults_;
    bool cold_;
    std::vector<send::Traffic> senders_;
    std::size_t stride_;
    HugeMemory memory_;
    std::vector<wire::Frame> frames_;
    std::uint64_t next_ = 0;
    std::minstd_rand random_{1};
};

/// rocerx's pipeline, and a consumer that gives every buffer straight back.
class Contender {
public:
    Contender(const Workload& workload, unsigned arena_index, pipeline::Crew* crew = nullptr);

    void receive(std::span<const wire::Frame> frames);
    /// The consumer's work, which is not the lcore's.
    void recycle();
    /// Whether the ledger shows just the drops that the workload's faults call for.
    bool received_all() const;
    pipeline::Pipeline& pipeline() { return *pipeline_; }

private:
    struct Queue : placement::BufferQueue {
        placement::BufferState* acquire() noexcept override;
        void deliver(placement::BufferState& buffer) noexcept override { full.push_back(&buffer); }
        void recycle();
        std::deque<placement::BufferState> states;
        std::deque<placement::BufferState*> free, full;
    };

    Faults faults_;
    std::size_t burst_;
    std::vector<StreamConfig> streams_;
    std::deque<Queue> queues_;
    std::unique_ptr<pipeline::Pipeline> pipeline_;
    Time now_{1};
};

/// Collects each turn's time, and reports medians: a turn that the machine interrupted then changes nothing.
class Turns {
public:
    void add(const std::string& name, double seconds) { seconds_[name].push_back(seconds); }
    double mpps(const std::string& name, std::size_t frames = FrameRing::size) const;
    /// How many times faster `name` was than `other`, turn by turn.
    double ratio(const std::string& name, const std::string& other) const;

private:
    std::map<std::string, std::vector<double>> seconds_;
};

double quantile(std::vector<double> values, double fraction);

/// The median of what `time_a_ring` returns, over enough rings that what the last receiver left in the cache is gone.
template <class TimeARing>
double usual_time(TimeARing time_a_ring) {
    std::vector<double> seconds(48);
    for (double& each : seconds) each = time_a_ring();
    return quantile(seconds, 0.5);
}

}  // namespace rocerx::bench
