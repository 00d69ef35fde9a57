// The pipelines of a configuration, driven by the frames and timestamps of a capture.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <unordered_set>
#include <vector>

#include "capture/writer.hpp"
#include "pipeline/pipeline.hpp"

namespace rocerx::receiver {

/// One thread plays; request() and statistics() are for any.
class Player {
public:
    using Queues = std::span<placement::BufferQueue* const>;
    using Prepare = std::function<void(pipeline::Setup&)>;

    /// A queue for each stream. `prepare` may change each port's setup before it is used. `replies` may be null.
    Player(const Config& config, Queues queues, const Prepare& prepare, capture::PcapWriter* replies);

    /// Throws Error if a reply cannot be written.
    void play(const wire::Frame& frame);
    void finish() noexcept;

    Time now() const noexcept { return now_; }
    void request(std::size_t stream, pipeline::Request request) noexcept;
    /// Fills in the ledger and the counters of the streams, which must be there.
    void count(Statistics& statistics) const;

private:
    struct Port {
        PortConfig config;
        std::unordered_set<std::uint32_t> qpns;
        std::unique_ptr<pipeline::Pipeline> pipeline;
    };
    struct Place {
        pipeline::Pipeline* pipeline;
        std::size_t index;
    };

    void add_port(const Config& config, const PortConfig& port, Queues queues, const Prepare& prepare);
    pipeline::Pipeline& route(const wire::Frame& frame) const noexcept;
    void write_replies(const pipeline::Pipeline& pipeline);

    std::vector<Port> ports_;
    std::vector<Place> streams_;
    capture::PcapWriter* replies_;
    Time now_{};
};

}  // namespace rocerx::receiver
