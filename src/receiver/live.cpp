// Frames from DPDK ports.
#include <rocerx/error.hpp>
#include <thread>

#include "dpdk/engine.hpp"
#include "receiver/pool.hpp"
#include "receiver/source.hpp"

namespace rocerx::receiver {
namespace {

using namespace std::chrono_literals;

/// Enough for the mbuf pool of a queue of 8192 jumbo frames.
constexpr std::size_t pool_bytes_per_queue = std::size_t{128} << 20;

dpdk::EngineOptions engine_options(const ReceiverOptions& options) {
    if (!options.replies.empty()) throw ConfigError{"replies can be written to a file only when a capture is replayed"};
    return {.lcores = options.lcores, .host_polls = options.polled, .log = options.log};
}

class LiveSource final : public Source {
public:
    LiveSource(const Config& config, const ReceiverOptions& options)
        : config_{config}, engine_{config, engine_options(options)}, polled_{options.polled} {}

    MemoryNeeds memory_needs() const override {
        MemoryNeeds needs{.spare_hugetlb = engine_.pipelines() * pool_bytes_per_queue};
        for (std::size_t i = 0; i < config_.streams.size(); ++i) needs.nodes.push_back(engine_.numa_node(i));
        return needs;
    }

    std::vector<unsigned> cpus() const override { return engine_.cpus(); }

    void start(const Wiring& wiring) override {
        dpdk::Bindings bindings{.queues = {wiring.pools.begin(), wiring.pools.end()},
                                .tap_all = wiring.drops->tap_all()};
        for (std::size_t i = 0; i < engine_.pipelines(); ++i) bindings.taps.push_back(&wiring.drops->add_tap(config_));
        engine_.start(bindings);
        while (!polled_ && !engine_.first_poll()) std::this_thread::sleep_for(50us);
    }

    std::size_t poll() override { return engine_.poll(); }
    void stop() noexcept override { engine_.stop(); }
    Statistics statistics() const override { return engine_.statistics(); }
    void watch() override { engine_.watch(); }

    void request(std::size_t stream, pipeline::Request request) override {
        engine_.request(stream, request);
        while (!polled_ && engine_.has_requests(stream)) std::this_thread::sleep_for(20us);
    }

private:
    const Config& config_;
    dpdk::Engine engine_;
    bool polled_;
};

}  // namespace

std::unique_ptr<Source> open_ports(const Config& config, const ReceiverOptions& options) {
    return std::make_unique<LiveSource>(config, options);
}

std::string plan_ports(const Config& config, const ReceiverOptions& options) {
    return dpdk::Engine{config, engine_options(options)}.describe();
}

}  // namespace rocerx::receiver
