// Ports, lcores and their pipelines, behind a header that is free of DPDK.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <rocerx/log.hpp>
#include <string>
#include <vector>

#include "pipeline/pipeline.hpp"

namespace rocerx::dpdk {

struct EngineOptions {
    /// The lcores that we may use. Empty: every idle worker lcore. Where that leaves none, or the main lcore is
    /// named, a thread of ours runs on the main lcore's CPUs, so start() always returns.
    std::vector<unsigned> lcores;
    /// Use no lcore: the host calls poll(). The streams' `lcores` are then ignored.
    bool host_polls = false;
    Log log;  ///< called from the constructor, start(), watch() and stop()
};

/// What these refer to must last until stop() has returned.
struct Bindings {
    std::vector<placement::BufferQueue*> queues;  ///< one for each stream, in the configuration's order
    std::vector<pipeline::Tap*> taps;             ///< none, or one for each of Engine::pipelines()
    bool tap_all = false;
};

/// One run of a validated configuration on live ports. While it runs, its counters are also in rte_telemetry.
class Engine {
public:
    /// Finds the ports and makes the plan; changes nothing. `config` must outlive the engine, and a Verdict's stream
    /// points into it. Throws ConfigError for a port or lcore that is not there, Error if no EAL runs.
    Engine(const Config& config, const EngineOptions& options);
    /// Stops. A stopped engine touches no DPDK object, so it may outlive the EAL.
    ~Engine();

    /// Where the stream's buffers belong, or -1 if it does not matter.
    int numa_node(std::size_t stream) const;
    /// One for each pair of a port and an lcore that serves it.
    std::size_t pipelines() const noexcept;
    /// The CPUs on which our lcores will poll or help, in order; none under `host_polls`.
    std::vector<unsigned> cpus() const;
    /// The plan as lines of text: ports, queues, rules as testpmd commands, lcores, NUMA nodes and memory.
    std::string describe() const;

    /// Starts the ports and the lcores, once. If it throws, nothing is left running.
    void start(const Bindings& bindings);

    /// Under `host_polls`: one burst from each port, and the timeouts. Returns the number of frames; 0 unless running.
    /// One thread, which also calls stop().
    std::size_t poll() noexcept;

    /// Takes what the ports still hold, up to a bound, delivers the open buffers and stops the ports. Any thread; a
    /// second call waits for the first.
    void stop() noexcept;

    /// Logs link changes and signs that the NIC withholds frames. Call it about once a second. Any thread.
    void watch();

    /// All zero before start(), final after stop(). Any thread.
    Statistics statistics() const;
    /// Empty until a port has been polled. Any thread.
    std::optional<std::chrono::steady_clock::time_point> first_poll() const noexcept;

    /// As on a Pipeline, by the stream's index in the configuration. Nothing is pending unless running. Any thread.
    void request(std::size_t stream, pipeline::Request request) noexcept;
    bool has_requests(std::size_t stream) const noexcept;

private:
    class Implementation;
    std::unique_ptr<Implementation> implementation_;
};

}  // namespace rocerx::dpdk
