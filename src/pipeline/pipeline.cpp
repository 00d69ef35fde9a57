#include "pipeline/pipeline.hpp"

#include <set>

#include "pipeline/dispatcher.hpp"

namespace rocerx::pipeline {
namespace {

/// Streaming stores pay if the buffers would not stay in the cache, and are long enough to outweigh the fence.
bool should_stream(const Setup& setup, const StreamBinding& binding) {
    constexpr std::uint64_t cached_bytes = 8 << 20, shortest_buffer = 16 << 10;
    std::uint64_t total = 0;
    for (const StreamBinding& each : setup.streams) total += each.config->buffer_bytes() * each.config->buffers;
    return binding.crew || setup.copy_with_kernel ||
           (total > cached_bytes && binding.config->buffer_bytes() >= shortest_buffer);
}

std::vector<std::unique_ptr<Stream>> make_streams(const Setup& setup, Context& context) {
    std::vector<std::unique_ptr<Stream>> streams;
    streams.reserve(setup.streams.size());
    for (const StreamBinding& binding : setup.streams)
        streams.push_back(std::make_unique<Stream>(binding, context, should_stream(setup, binding)));
    return streams;
}

}  // namespace

class Pipeline::Implementation {
public:
    explicit Implementation(Setup setup);

    void process(std::span<const wire::Frame> burst, Time now) noexcept;
    bool advance(Time now) noexcept;

    void begin_call(Time now) noexcept {
        context.now = now;
        context.replies.clear();
        dispatcher.handoffs.clear();
    }

    Context context;
    std::vector<std::unique_ptr<Stream>> streams;
    Dispatcher dispatcher;
    std::vector<std::atomic<std::uint8_t>> requests;
    std::atomic<bool> any_request{false};

private:
    void start() noexcept;
    bool serve_requests() noexcept;
    void announce() noexcept;

    Setup setup_;
    std::set<std::uint16_t> vlans_;  ///< on which to announce ourselves
    std::size_t next_request_ = 0;
    bool started_ = false;
    Time next_announcement_ = Time::max();
};

Pipeline::Implementation::Implementation(Setup setup)
    : context{setup},
      streams{make_streams(setup, context)},
      dispatcher{setup, streams, context},
      requests(setup.streams.size()),
      setup_{std::move(setup)} {
    for (const StreamBinding& own : setup_.streams) vlans_.insert(own.config->vlan.value_or(untagged));
    for (const ForeignStream& foreign : setup_.foreign) vlans_.insert(foreign.config->vlan.value_or(untagged));
    if (vlans_.empty()) vlans_.insert(untagged);
}

void Pipeline::Implementation::process(std::span<const wire::Frame> burst, Time now) noexcept {
    begin_call(now);
    if (!started_) [[unlikely]]
        start();
    context.accounts.enter(burst.size());
    dispatcher.dispatch(burst);
    for (Stream* stream : context.replying) stream->send_reply();
    context.replying.clear();
    context.accounts.publish();
}

// Silence before the first packet is a pause like any other.
void Pipeline::Implementation::start() noexcept {
    started_ = true;
    for (const auto& stream : streams)
        if (stream->config().acquisition_gap) stream->arm();
    if (setup_.announce && setup_.mac && setup_.port.announce_interval.count()) next_announcement_ = context.now;
}

bool Pipeline::Implementation::advance(Time now) noexcept {
    constexpr unsigned timers_at_a_time = 16;
    begin_call(now);
    if (!started_) [[unlikely]]
        start();
    if (now >= next_announcement_) announce();
    const bool requested = any_request.load(std::memory_order_relaxed) || next_request_;
    if (!requested && !context.timers.is_due(now)) return false;
    const bool more_requests = requested && serve_requests();
    for (unsigned i = 0; i < timers_at_a_time && context.timers.is_due(now); ++i) context.timers.take_due().tick();
    context.accounts.publish();
    return more_requests || context.timers.is_due(now);
}

bool Pipeline::Implementation::serve_requests() noexcept {
    constexpr unsigned requests_at_a_time = 16;
    if (next_request_ == 0) any_request.exchange(false, std::memory_order_acquire);
    for (unsigned served = 0; next_request_ < streams.size(); ++next_request_) {
        if (served == requests_at_a_time) return true;
        const std::uint8_t asked = requests[next_request_].load(std::memory_order_acquire);
        if (!asked) continue;
        streams[next_request_]->serve(asked & std::uint8_t(Request::resync) ? Request::resync : Request::flush);
        context.accounts.publish();
        requests[next_request_].fetch_and(~asked, std::memory_order_release);
        ++served;
    }
    next_request_ = 0;
    return false;
}

void Pipeline::Implementation::announce() noexcept {
    next_announcement_ = context.now + setup_.port.announce_interval;
    for (const std::uint16_t vlan : vlans_) context.neighbours.announce(*setup_.mac, vlan);
}

Pipeline::Pipeline(Setup setup) : implementation_{std::make_unique<Implementation>(std::move(setup))} {}
Pipeline::~Pipeline() = default;

void Pipeline::process(std::span<const wire::Frame> burst, Time now) noexcept { implementation_->process(burst, now); }
bool Pipeline::advance(Time now) noexcept { return implementation_->advance(now); }

void Pipeline::finish(Time now) noexcept {
    implementation_->begin_call(now);
    for (const auto& stream : implementation_->streams) stream->finish();
    for (auto& request : implementation_->requests) request.store(0, std::memory_order_release);
    implementation_->context.accounts.publish();
}

std::span<const std::span<const std::uint8_t>> Pipeline::replies() const noexcept {
    return implementation_->context.replies.frames();
}

std::span<const Handoff> Pipeline::handoffs() const noexcept { return implementation_->dispatcher.handoffs; }

void Pipeline::drop_unprocessed(const wire::Frame& frame, Drop reason) noexcept {
    Accounts& accounts = implementation_->context.accounts;
    accounts.enter(1);
    accounts.drop(frame, reason);
    accounts.publish();
}

void Pipeline::request(std::size_t stream, Request request) noexcept {
    implementation_->requests[stream].fetch_or(static_cast<std::uint8_t>(request));
    implementation_->any_request.store(true);
}

bool Pipeline::has_requests(std::size_t stream) const noexcept { return implementation_->requests[stream].load() != 0; }

Ledger Pipeline::ledger() const noexcept { return implementation_->context.accounts.published(); }

StreamCounters Pipeline::counters(std::size_t stream) const noexcept {
    StreamCounters& live = implementation_->streams[stream]->outlet().counters;
    StreamCounters copy;
    for (const auto& counter : stream_counter_info)
        copy.*counter.member = std::atomic_ref{live.*counter.member}.load(std::memory_order_relaxed);
    return copy;
}

}  // namespace rocerx::pipeline
