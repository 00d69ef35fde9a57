#include "dpdk/engine.hpp"

#include <deque>
#include <mutex>
#include <rocerx/error.hpp>

#include "dpdk/lane.hpp"
#include "dpdk/messages.hpp"
#include "dpdk/plan.hpp"
#include "dpdk/port_watch.hpp"
#include "dpdk/telemetry.hpp"
#include "dpdk/workers.hpp"
#include "pipeline/crew.hpp"

namespace rocerx::dpdk {
namespace {

Plan plan_for(const Config& config, const EngineOptions& options) {
    std::vector<Device> devices;
    for (const auto& port : ports_of(config)) devices.push_back(find_device(port.device));
    return make_plan(config, options, devices, find_lcores());
}

/// A started port, with what its lanes share.
struct Station {
    Station(const PortPlan& plan, unsigned lanes, const Log& log) : port{plan, log}, exchange{plan, lanes} {}

    Port port;
    PortWatch watch{port};
    Exchange exchange;
    std::deque<Lane> lanes;
    bool told_checksum = false, told_time = false;

    PortCounters counters() {
        PortCounters counters = watch.counters();
        for (const Lane& lane : lanes) counters.tx_dropped += lane.tx_dropped();
        return counters;
    }

    void watch_frames(const Log& log) {
        const auto warn_once = [&](bool seen, bool& told, std::string_view text) {
            if (seen && !std::exchange(told, true)) tell(log, Severity::warning, port.plan().config.name, text);
        };
        for (const Lane& lane : lanes) {
            warn_once(lane.burst().saw_bad_checksum(), told_checksum,
                      "the NIC sees wrong IPv4 header checksums. We go by the ICRC, but a router would drop such "
                      "packets");
            warn_once(lane.burst().saw_foreign_time(), told_time,
                      "the NIC's timestamps are not the time of day, so the host's clock is used. Set "
                      "REAL_TIME_CLOCK_ENABLE=1 with mlxconfig, and set the NIC's clock with phc2sys or ptp4l");
        }
    }
};

/// Everything that exists only while the engine runs. The workers end first.
struct Run {
    Run(const Config& config, std::atomic<std::chrono::steady_clock::time_point>& first_poll)
        : workers{config.idle_sleep, first_poll} {}

    std::deque<Station> stations;
    std::deque<pipeline::Crew> crews;
    std::deque<pipeline::Pipeline> pipelines;  ///< as Plan::lanes
    Workers workers;
};

}  // namespace

class Engine::Implementation {
public:
    Implementation(const Config& config, const EngineOptions& options)
        : config_{config},
          log_{options.log},
          kernel_{kernels::choose(config.kernel)},
          plan_{plan_for(config, options)},
          places_(config.streams.size()) {
        for (std::size_t lane = 0; lane < plan_.lanes.size(); ++lane)
            for (std::size_t i = 0; i < plan_.lanes[lane].streams.size(); ++i)
                places_[plan_.lanes[lane].streams[i]] = {lane, i};
        for (const auto& stream : config.streams) statistics_.streams.push_back({{}, stream.name});
        for (const auto& port : plan_.ports) {
            statistics_.ports.push_back({{}, port.config.name});
            for (const auto& warning : port.warnings) tell(log_, Severity::warning, port.config.name, warning);
        }
    }

    const Plan& plan() const noexcept { return plan_; }
    std::string describe() const { return dpdk::describe(plan_, config_); }

    /// A NIC's node, or for a virtual port the lcore's.
    int numa_node(std::size_t stream) const {
        const LanePlan& lane = plan_.lanes[places_.at(stream).lane];
        const int node = plan_.ports[lane.port].device.numa_node;
        return node >= 0 ? node : lane.lcore.numa_node;
    }

    void start(const Bindings& bindings) {
        const std::lock_guard turn{lifecycle_};
        if (started_) throw Error{"an engine can be started only once"};
        if (bindings.queues.size() != places_.size() ||
            (!bindings.taps.empty() && bindings.taps.size() != plan_.lanes.size()))
            throw Error{"an engine needs a queue for each stream, and no tap or one for each pipeline"};
        auto run = std::make_unique<Run>(config_, first_poll_);
        for (std::size_t i = 0; i < plan_.ports.size(); ++i)
            run->stations.emplace_back(plan_.ports[i], std::ranges::count(plan_.lanes, i, &LanePlan::port), log_);
        for (std::size_t i = 0; i < plan_.lanes.size(); ++i) add_lane(*run, i, bindings);
        auto telemetry = std::make_unique<Telemetry>([this] { return statistics(); });
        if (plan_.host_polls) {
            run->workers.leave_to_host();
        } else {
            run->workers.launch();
        }
        started_ = true;
        telemetry_ = std::move(telemetry);
        const std::scoped_lock lock{observing_, requesting_};
        run_ = std::move(run);
    }

    std::size_t poll() noexcept {
        if (!plan_.host_polls || !run_) return 0;
        // What the host asked for since its last poll came before the frames that it has not seen yet.
        if (requested_.load(std::memory_order_relaxed) && requested_.exchange(false))
            for (auto& station : run_->stations) station.lanes.front().serve_requests();
        return run_->workers.poll();
    }

    void stop() noexcept {
        const std::lock_guard turn{lifecycle_};
        if (!run_) return;
        run_->workers.stop();
        telemetry_.reset();
        const std::scoped_lock lock{observing_, requesting_};
        for (auto& station : run_->stations) station.watch.refresh();
        update_statistics();
        run_.reset();
    }

    void watch() {
        // The log may call back into the engine, so it is called with no lock held.
        std::vector<std::pair<Severity, std::string>> lines;
        const Log collect = [&](Severity severity, std::string_view text) { lines.emplace_back(severity, text); };
        if (const std::lock_guard lock{observing_}; run_) {
            for (auto& station : run_->stations) {
                station.watch.watch(collect);
                station.watch_frames(collect);
            }
        }
        for (const auto& [severity, text] : lines)
            if (log_) log_(severity, text);
    }

    Statistics statistics() {
        const std::lock_guard lock{observing_};
        if (run_) update_statistics();
        return statistics_;
    }

    std::optional<std::chrono::steady_clock::time_point> first_poll() const noexcept {
        const auto time = first_poll_.load();
        return time == decltype(time){} ? std::nullopt : std::optional{time};
    }

    void request(std::size_t stream, pipeline::Request request) noexcept {
        const std::lock_guard lock{requesting_};
        if (run_) run_->pipelines[places_[stream].lane].request(places_[stream].index, request);
        requested_ = true;
    }

    bool has_requests(std::size_t stream) noexcept {
        const std::lock_guard lock{requesting_};
        return run_ && run_->pipelines[places_[stream].lane].has_requests(places_[stream].index);
    }

private:
    /// Where a stream is served.
    struct Place {
        std::size_t lane = 0, index = 0;
    };

    void add_lane(Run& run, std::size_t index, const Bindings& bindings) const {
        const LanePlan& lane = plan_.lanes[index];
        Station& station = run.stations[lane.port];
        pipeline::Crew* crew = lane.helpers.empty() ? nullptr : &run.crews.emplace_back(lane.helpers.size());

        pipeline::Setup setup{.port = plan_.ports[lane.port].config, .kernel = &kernel_};
        for (const auto stream : lane.streams) {
            const StreamConfig& config = config_.streams[stream];
            setup.streams.push_back({&config, bindings.queues[stream], config.lcores.size() > 1 ? crew : nullptr});
        }
        for (const LanePlan& other : plan_.lanes)
            if (other.port == lane.port && other.index != lane.index)
                for (const auto stream : other.streams)
                    setup.foreign.push_back({&config_.streams[stream], other.index});
        setup.mac = plan_.ports[lane.port].device.mac;
        setup.answer_neighbours = !station.port.kernel_answers();
        setup.announce = setup.answer_neighbours && lane.index == 0;
        setup.tap = bindings.taps.empty() ? nullptr : bindings.taps[index];
        setup.tap_all = bindings.tap_all;

        auto& pipeline = run.pipelines.emplace_back(std::move(setup));
        run.workers.add(lane.lcore, station.lanes.emplace_back(station.port, lane, station.exchange, pipeline));
        for (const Lcore& helper : lane.helpers) run.workers.add(helper, *crew);
    }

    void update_statistics() {
        statistics_.ledger = {};
        for (const auto& pipeline : run_->pipelines) statistics_.ledger += pipeline.ledger();
        for (std::size_t i = 0; i < places_.size(); ++i)
            static_cast<StreamCounters&>(statistics_.streams[i]) =
                run_->pipelines[places_[i].lane].counters(places_[i].index);
        for (std::size_t i = 0; i < plan_.ports.size(); ++i)
            static_cast<PortCounters&>(statistics_.ports[i]) = run_->stations[i].counters();
    }

    const Config& config_;
    const Log log_;
    const kernels::Kernel& kernel_;
    const Plan plan_;
    std::vector<Place> places_;
    std::atomic<std::chrono::steady_clock::time_point> first_poll_{};
    std::atomic<bool> requested_ = false;

    // Changing run_ takes all three. A request has its own, so that it never waits for a NIC's counters.
    std::mutex lifecycle_, observing_, requesting_;
    bool started_ = false;
    Statistics statistics_;
    std::unique_ptr<Run> run_;
    std::unique_ptr<Telemetry> telemetry_;
};

Engine::Engine(const Config& config, const EngineOptions& options)
    : implementation_{std::make_unique<Implementation>(config, options)} {}

Engine::~Engine() { stop(); }

int Engine::numa_node(std::size_t stream) const { return implementation_->numa_node(stream); }
std::size_t Engine::pipelines() const noexcept { return implementation_->plan().lanes.size(); }
std::vector<unsigned> Engine::cpus() const { return cpus_of(implementation_->plan()); }
std::string Engine::describe() const { return implementation_->describe(); }
void Engine::start(const Bindings& bindings) { implementation_->start(bindings); }
std::size_t Engine::poll() noexcept { return implementation_->poll(); }
void Engine::stop() noexcept { implementation_->stop(); }
void Engine::watch() { implementation_->watch(); }
Statistics Engine::statistics() const { return implementation_->statistics(); }

std::optional<std::chrono::steady_clock::time_point> Engine::first_poll() const noexcept {
    return implementation_->first_poll();
}

void Engine::request(std::size_t stream, pipeline::Request request) noexcept {
    implementation_->request(stream, request);
}

bool Engine::has_requests(std::size_t stream) const noexcept { return implementation_->has_requests(stream); }

}  // namespace rocerx::dpdk
