#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <rocerx/error.hpp>
#include <rocerx/receiver.hpp>
#include <utility>

#include "receiver/affinity.hpp"
#include "receiver/monitor.hpp"
#include "receiver/pool.hpp"
#include "receiver/source.hpp"

namespace rocerx {

using receiver::Doorbell;

namespace {

Config validated(Config config) {
    validate(config);
    return config;
}

/// Gives the options a log that is never empty, never throws and is called by one thread at a time.
ReceiverOptions with_safe_log(ReceiverOptions options) {
    struct Shared {
        Log log;
        std::mutex mutex;
    };
    const auto shared = std::make_shared<Shared>();
    shared->log = std::move(options.log);
    options.log = [shared](Severity severity, std::string_view message) noexcept {
        const std::scoped_lock lock{shared->mutex};
        try {
            if (shared->log) shared->log(severity, message);
        } catch (...) {  // NOLINT(bugprone-empty-catch): a failed log must not end the reception
        }
    };
    return options;
}

}  // namespace

class Receiver::Implementation {
public:
    Implementation(Config config, const ReceiverOptions& options)
        : hub{std::make_shared<receiver::Hub>(validated(std::move(config)))},
          source{(options.pcap.empty() ? receiver::open_ports : receiver::open_capture)(hub->config, options)},
          drops{{.log = options.log,
                 .capture = options.capture.file,
                 .capture_all = options.capture.all_frames,
                 .capture_limit = options.capture.max_bytes,
                 .listen = hub->config.streams.empty()}},
          log_{options.log},
          replays_{!options.pcap.empty()},
          polled_{options.polled} {
        for (auto& memory : receiver::provide_memory(hub->config.streams, source->memory_needs()))
            pools.push_back(std::make_shared<receiver::Pool>(hub, pools.size(), std::move(memory), replays_));
        streams = std::vector<Stream>(pools.begin(), pools.end());
        hub->source = source.get();
    }

    ~Implementation() {
        stop();
        const std::scoped_lock lock{hub->source_mutex};
        hub->source = nullptr;
    }

    void start() {
        const std::scoped_lock lock{mutex_};
        if (std::exchange(started_, true)) throw Error{"a receiver can be started only once"};
        if (hub->ended) return;
        receiver::Wiring wiring{.drops = &drops,
                                .ended = [this](std::exception_ptr failure) { end(std::move(failure)); }};
        for (const auto& pool : pools) wiring.pools.push_back(pool.get());
        try {
            // A replay may end at once, and that must find the monitor; live, it must find the taps attached.
            if (replays_) monitor_.emplace(hub->config, *source, nullptr, log_);
            source->start(wiring);
            if (!replays_) monitor_.emplace(hub->config, *source, &drops, log_);
        } catch (...) {
            source->stop();
            end(std::current_exception());
            throw;
        }
    }

    void stop() noexcept {
        const std::scoped_lock lock{mutex_};
        source->stop();
        end(nullptr);
    }

    std::size_t poll() const {
        if (!polled_) throw Error{"poll() needs ReceiverOptions::polled"};
        return source->poll();
    }

    Next next(std::chrono::nanoseconds timeout) {
        const auto has_news = [this] { return hub->ended || std::ranges::any_of(pools, &receiver::Pool::has_buffer); };
        return receiver::await_buffer(
            *hub, timeout, [this] { return take_in_turn(); },
            [&](receiver::Deadline deadline) { hub->delivered.wait(Doorbell::any_stream, deadline, has_news); });
    }

    const std::shared_ptr<receiver::Hub> hub;
    std::vector<std::shared_ptr<receiver::Pool>> pools;
    std::vector<Stream> streams;
    const std::unique_ptr<receiver::Source> source;
    diagnose::DropWatch drops;

private:
    /// After the last delivery. A source that ends by itself calls it before its stop() returns, so never two at once.
    void end(std::exception_ptr failure) noexcept {
        if (hub->ended) return;
        monitor_.reset();
        hub->failure = std::move(failure);
        hub->ended = true;
        hub->delivered.ring(Doorbell::all_channels);
        for (const auto& pool : pools) pool->signal_end();
    }

    Next take_in_turn() {
        std::size_t index = turn_.load(std::memory_order_relaxed);
        for (std::size_t tried = 0; tried < pools.size(); ++tried) {
            if (++index >= pools.size()) index = 0;
            if (auto buffer = pools[index]->take()) {
                turn_.store(index, std::memory_order_relaxed);
                return {.buffer = std::move(buffer), .stream = index};
            }
        }
        return {};
    }

    const Log log_;
    const bool replays_, polled_;
    std::mutex mutex_;  ///< orders start() and stop()
    bool started_ = false;
    std::optional<receiver::Monitor> monitor_;
    std::atomic<std::size_t> turn_{0};
};

Receiver::Receiver(Config config, ReceiverOptions options)
    : implementation_{std::make_unique<Implementation>(std::move(config), with_safe_log(std::move(options)))} {}

Receiver::~Receiver() = default;

void Receiver::start() { implementation_->start(); }
void Receiver::stop() { implementation_->stop(); }
std::size_t Receiver::poll() { return implementation_->poll(); }
Next Receiver::next(std::chrono::nanoseconds timeout) { return implementation_->next(timeout); }
Statistics Receiver::statistics() const { return implementation_->source->statistics(); }
std::string Receiver::summary() const { return implementation_->drops.summary(); }
void Receiver::keep_thread_off_lcores() const { receiver::keep_thread_off(implementation_->source->cpus()); }
const Config& Receiver::config() const noexcept { return implementation_->hub->config; }

Stream Receiver::stream(std::string_view name) const {
    std::vector<std::string_view> names;
    for (const auto& pool : implementation_->pools) {
        if (pool->config().name == name) return Stream{pool};
        names.push_back(pool->config().name);
    }
    throw ConfigError{fmt::format("no stream is named '{}'; the streams are: {}", name, fmt::join(names, ", "))};
}

const std::vector<Stream>& Receiver::streams() const noexcept { return implementation_->streams; }

std::string describe_plan(const Config& config, const ReceiverOptions& options) {
    return receiver::plan_ports(validated(config), options);
}

}  // namespace rocerx
