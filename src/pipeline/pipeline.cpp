#include "pipeline/pipeline.hpp"

#include <set>

#include "pipeline/directory.hpp"
#include "pipeline/movers.hpp"
#include "pipeline/stream.hpp"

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

bool is_data(wire::Operation operation) {
    return operation == wire::Operation::send || operation == wire::Operation::write;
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
        handoffs.clear();
    }

    Context context;
    std::vector<std::unique_ptr<Stream>> streams;
    std::vector<Handoff> handoffs;
    std::vector<std::atomic<std::uint8_t>> requests;
    std::atomic<bool> any_request{false};

private:
    void process_directly(std::span<const wire::Frame> burst) noexcept;
    template <class W>
    [[gnu::noinline]] const wire::Frame* receive_recalled(const wire::Frame* frame, const wire::Frame* end) noexcept;
    template <class W>
    void process_with_crew(std::span<const wire::Frame> burst) noexcept;
    template <class W>
    Crew::Job parse_and_forecast(const wire::Frame& frame, std::uint8_t* next) const noexcept;
    template <class Mover>
    [[gnu::noinline]] void receive(const wire::Frame& frame, unsigned index, Mover& mover) noexcept;
    void dispatch_unusual(const wire::Frame& frame, unsigned index, const wire::Packet& packet) noexcept;
    const Directory::Entry* find_stream(const wire::Packet& packet) const noexcept;
    void reject(const wire::Frame& frame, Drop reason) noexcept;
    void start() noexcept;
    bool serve_requests() noexcept;
    void announce() noexcept;

    Setup setup_;
    Directory directory_;
    std::vector<std::pair<IpAddress, std::uint32_t>> groups_;  ///< multicast address and QPN
    std::set<std::uint16_t> vlans_;                            ///< on which to announce ourselves
    Crew* crew_ = nullptr;
    Stream* crewed_ = nullptr;
    std::array<const HeaderMemo*, max_burst> recalled_{};
    /// The last packet that was parsed for a stream, as a guess at the next.
    struct {
        Stream* stream = nullptr;
        std::size_t bth_offset = 0;
    } latest_;
    std::size_t next_request_ = 0;
    bool started_ = false;
    Time next_announcement_ = Time::max();
};

Pipeline::Implementation::Implementation(Setup setup)
    : context{setup},
      requests(setup.streams.size()),
      setup_{std::move(setup)},
      directory_{setup_.streams.size() + setup_.foreign.size()} {
    const auto list = [&](const StreamConfig& config, unsigned owner, Stream* stream) {
        directory_.add({config.qpn, owner, stream});
        if (config.multicast_group) groups_.emplace_back(*config.multicast_group, config.qpn);
        vlans_.insert(config.vlan.value_or(untagged));
    };
    for (const StreamBinding& binding : setup_.streams) {
        streams.push_back(std::make_unique<Stream>(binding, context, should_stream(setup_, binding)));
        list(*binding.config, 0, streams.back().get());
        if (binding.crew && !crew_) crew_ = binding.crew, crewed_ = streams.back().get();
    }
    for (const ForeignStream& foreign : setup_.foreign) list(*foreign.config, foreign.owner, nullptr);
    if (vlans_.empty()) vlans_.insert(untagged);
    handoffs.reserve(max_burst);
}

[[gnu::always_inline]] inline const Directory::Entry* Pipeline::Implementation::find_stream(
    const wire::Packet& packet) const noexcept {
    if (packet.qpn() != wire::multicast_qpn) [[likely]]
        return directory_.find(packet.qpn());
    for (const auto& [group, qpn] : groups_)
        if (group == packet.destination_ip()) return directory_.find(qpn);
    return nullptr;
}

void Pipeline::Implementation::dispatch_unusual(const wire::Frame& frame, unsigned index,
                                                const wire::Packet& packet) noexcept {
    using wire::Operation;
    const Directory::Entry* entry = find_stream(packet);
    if (entry && !entry->stream) {
        context.accounts.hold();
        return handoffs.push_back({index, entry->owner});
    }
    Stream* stream = entry ? entry->stream : nullptr;
    const StreamConfig* config = stream ? &stream->config() : nullptr;
    const Operation operation = packet.op.operation;
    DirectMover mover{context.kernel, frame.data};
    if (stream && operation != Operation::cnp && operation != Operation::response && operation != Operation::unknown)
        return stream->receive(frame, packet, mover);  // RC owes the request a NAK

    if (!mover.icrc_holds(packet, !config || config->icrc != IcrcPolicy::off))
        return context.accounts.drop(frame, {.reason = Drop::bad_icrc, .stream = config});
    if (operation == Operation::cnp && stream && context.is_for_us(packet))
        placement::count(stream->outlet().counters.cnp_received);
    if (operation == Operation::cnp || operation == Operation::response || packet.qpn() == wire::cm_qpn)
        return context.accounts.control(frame, config);
    const bool for_us = packet.qpn() == wire::multicast_qpn || context.is_for_us(packet);
    const Drop reason = !for_us ? Drop::wrong_destination : stream ? Drop::wrong_opcode : Drop::unknown_qp;
    context.accounts.drop(frame, {.reason = reason, .stream = config});
}

void Pipeline::Implementation::reject(const wire::Frame& frame, Drop reason) noexcept {
    if (reason == Drop::not_roce && context.neighbours.handle(frame)) return context.accounts.control(frame);
    context.accounts.drop(frame, {.reason = reason});
}

template <class Mover>
void Pipeline::Implementation::receive(const wire::Frame& frame, unsigned index, Mover& mover) noexcept {
    wire::Packet packet;
    if (const auto fault = wire::parse(frame, setup_.port.udp_port, packet)) [[unlikely]]
        return reject(frame, *fault);
    const Directory::Entry* entry = find_stream(packet);
    if (entry && entry->stream && is_data(packet.op.operation)) [[likely]] {
        latest_ = {entry->stream, static_cast<std::size_t>(packet.bth - frame.data)};
        return entry->stream->receive(frame, packet, mover);
    }
    mover.give_up();
    dispatch_unusual(frame, index, packet);
}

// The hot loop: frames whose headers their stream recalls, for as long as they come.
template <class W>
const wire::Frame* Pipeline::Implementation::receive_recalled(const wire::Frame* frame,
                                                              const wire::Frame* end) noexcept {
    const std::size_t bth = latest_.bth_offset;
    Stream* stream = latest_.stream;
    for (; frame != end; ++frame) {
        // The guess of where the BTH lies may reach into a runt's slack.
        if (frame->size < bth) break;
        if (streams.size() > 1) {
            const Directory::Entry* entry = directory_.find(wire::load32(frame->data + bth + 4) & 0xffffff);
            if (!entry || !entry->stream || !entry->stream->shares_way_with(*stream)) break;
            stream = entry->stream;
        }
        const HeaderMemo* memo = stream->recall<W>(*frame, frame->data[bth]);
        DirectMover mover{context.kernel, frame[frame + 1 != end].data};
        if (!memo || !stream->try_fast<W>(*frame, memo->packet(*frame), mover)) break;
    }
    return frame;
}

void Pipeline::Implementation::process_directly(std::span<const wire::Frame> burst) noexcept {
    const wire::Frame *frame = burst.data(), *const end = frame + burst.size();
    for (; frame != end; ++frame) {
        if (latest_.stream)
            frame = latest_.stream->with_way([&]<class W>(W) { return receive_recalled<W>(frame, end); });
        if (frame == end) break;
        DirectMover mover{context.kernel, frame[frame + 1 != end].data};
        receive(*frame, frame - burst.data(), mover);
    }
}

// Destinations are forecast, the crew checks and copies, and then each packet takes its turn as on one lcore.
template <class W>
void Pipeline::Implementation::process_with_crew(std::span<const wire::Frame> burst) noexcept {
    const std::size_t bth = latest_.bth_offset;
    Stream& stream = *crewed_;
    stream.outlet().settle();
    crew_->begin(context.kernel);
    std::uint8_t* next = nullptr;
    for (unsigned i = 0; i < burst.size(); ++i) {
        const wire::Frame& frame = burst[i];
        const HeaderMemo* memo = frame.size < bth ? nullptr : stream.recall<W>(frame, frame.data[bth]);
        const Crew::Job job =
            memo ? stream.forecast<W>(memo->packet(frame), true, next) : parse_and_forecast<W>(frame, next);
        if (job.to) next = job.to + job.size;
        recalled_[i] = memo;
        crew_->add(job);
    }
    crew_->finish();

    CrewMover mover{*crew_, context.kernel};
    for (unsigned i = 0; i < burst.size(); ++i, ++mover.job) {
        // A memo is never replaced without being cleared first, by a packet that ends the forecast.
        const HeaderMemo* memo = mover.as_forecast ? recalled_[i] : nullptr;
        if (!memo || !stream.try_fast<W>(burst[i], memo->packet(burst[i]), mover)) receive(burst[i], i, mover);
    }
}

template <class W>
Crew::Job Pipeline::Implementation::parse_and_forecast(const wire::Frame& frame, std::uint8_t* next) const noexcept {
    wire::Packet packet;
    if (wire::parse(frame, setup_.port.udp_port, packet)) return {};
    const Directory::Entry* entry = find_stream(packet);
    return entry && entry->stream == crewed_ ? crewed_->forecast<W>(packet, false, next) : Crew::Job{};
}

void Pipeline::Implementation::process(std::span<const wire::Frame> burst, Time now) noexcept {
    constexpr std::size_t worth_sharing = 24;
    begin_call(now);
    if (!started_) [[unlikely]]
        start();
    context.accounts.enter(burst.size());
    if (crew_ && burst.size() >= worth_sharing) {
        crewed_->with_way([&]<class W>(W) { process_with_crew<W>(burst); });
    } else {
        process_directly(burst);
    }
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

std::span<const Handoff> Pipeline::handoffs() const noexcept { return implementation_->handoffs; }

void Pipeline::drop_unprocessed(const wire::Frame& frame, Drop reason) noexcept {
    Accounts& accounts = implementation_->context.accounts;
    accounts.enter(1);
    accounts.drop(frame, {.reason = reason});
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
