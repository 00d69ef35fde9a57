#include "pipeline/dispatcher.hpp"

#include "pipeline/movers.hpp"

namespace rocerx::pipeline {
namespace {

static_assert(max_burst <= placement::max_forecasts);

bool is_data(wire::Operation operation) {
    return operation == wire::Operation::send || operation == wire::Operation::write;
}

}  // namespace

Dispatcher::Dispatcher(const Setup& setup, std::span<const std::unique_ptr<Stream>> streams, Context& context)
    : context_{context},
      udp_port_{setup.port.udp_port},
      several_streams_{streams.size() > 1},
      directory_{streams.size() + setup.foreign.size()} {
    const auto list = [&](const StreamConfig& config, unsigned owner, Stream* stream) {
        directory_.add({config.qpn, owner, stream});
        if (config.multicast_group) groups_.emplace_back(*config.multicast_group, config.qpn);
    };
    for (std::size_t i = 0; i < streams.size(); ++i) {
        list(streams[i]->config(), 0, streams[i].get());
        if (setup.streams[i].crew && !crew_) crew_ = setup.streams[i].crew, crewed_ = streams[i].get();
    }
    for (const ForeignStream& foreign : setup.foreign) list(*foreign.config, foreign.owner, nullptr);
    handoffs.reserve(max_burst);
}

[[gnu::always_inline]] inline const Directory::Entry* Dispatcher::find_stream(
    const wire::Packet& packet) const noexcept {
    if (packet.qpn() != wire::multicast_qpn) [[likely]]
        return directory_.find(packet.qpn());
    for (const auto& [group, qpn] : groups_)
        if (group == packet.destination_ip()) return directory_.find(qpn);
    return nullptr;
}

void Dispatcher::receive_unusual(const wire::Frame& frame, unsigned index, const wire::Packet& packet) noexcept {
    using wire::Operation;
    const Directory::Entry* entry = find_stream(packet);
    if (entry && !entry->stream) {
        context_.accounts.hold();
        return handoffs.push_back({index, entry->owner});
    }
    Stream* stream = entry ? entry->stream : nullptr;
    const StreamConfig* config = stream ? &stream->config() : nullptr;
    const Operation operation = packet.op.operation;
    DirectMover mover{context_.kernel, frame.data};
    if (stream && operation != Operation::cnp && operation != Operation::response && operation != Operation::unknown)
        return stream->receive(frame, packet, mover);  // RC owes the request a NAK

    if (!mover.icrc_holds(packet, !config || config->icrc != IcrcPolicy::off))
        return context_.accounts.drop(frame, Drop::bad_icrc, config);
    if (operation == Operation::cnp && stream && context_.is_for_us(packet))
        placement::count(stream->outlet().counters.cnp_received);
    if (operation == Operation::cnp || operation == Operation::response || packet.qpn() == wire::cm_qpn)
        return context_.accounts.control(frame, config);
    const bool for_us = context_.is_for_us_or_a_group(packet);
    const Drop reason = !for_us ? Drop::wrong_destination : stream ? Drop::wrong_opcode : Drop::unknown_qp;
    context_.accounts.drop(frame, reason, config);
}

void Dispatcher::reject(const wire::Frame& frame, Drop reason) noexcept {
    if (reason == Drop::not_roce && context_.neighbours.handle(frame)) return context_.accounts.control(frame);
    context_.accounts.drop(frame, reason);
}

template <class Mover>
void Dispatcher::receive(const wire::Frame& frame, unsigned index, Mover& mover) noexcept {
    wire::Packet packet;
    if (const auto fault = wire::parse(frame, udp_port_, packet)) [[unlikely]]
        return reject(frame, *fault);
    const Directory::Entry* entry = find_stream(packet);
    if (entry && entry->stream && is_data(packet.op.operation)) [[likely]] {
        latest_ = entry->stream;
        bth_offset_ = packet.bth - frame.data;
        return entry->stream->receive(frame, packet, mover);
    }
    mover.give_up();
    receive_unusual(frame, index, packet);
}

// The hot loop: frames whose headers their stream recalls, for as long as they come. Returns where it stopped.
template <class W, bool interleaved>
std::size_t Dispatcher::receive_recalled(Frames burst, std::size_t index) noexcept {
    const std::size_t bth = bth_offset_;
    Stream* stream = latest_;
    for (; index < burst.size(); ++index) {
        const wire::Frame& frame = burst[index];
        if constexpr (interleaved) {
            guesses_[index + lookahead]->prefetch();
            if (guesses_[index + 1]->shares_way_with(*stream)) guesses_[index + 1]->prefetch_records<W>();
            if (!guesses_[index]->shares_way_with(*stream)) break;
            stream = guesses_[index];
        }
        const HeaderMemo* memo = stream->recall<W>(frame, bth);
        DirectMover mover{context_.kernel, burst[index + (index + 1 < burst.size())].data};
        if (!memo || !stream->try_fast<W>(frame, memo->packet(frame), mover)) break;
    }
    return index;
}

// All at once, so that the cache misses overlap. A wrong guess only finds no memo.
void Dispatcher::guess_streams(Frames burst) noexcept {
    for (std::size_t i = 0; i < burst.size(); ++i) {
        const std::uint32_t qpn =
            burst[i].size < bth_offset_ ? 0 : wire::load32(burst[i].data + bth_offset_ + 4) & 0xffffff;
        const Directory::Entry* entry = directory_.find(qpn);
        guesses_[i] = entry && entry->stream ? entry->stream : latest_;
    }
    std::fill_n(&guesses_[burst.size()], lookahead, latest_);
}

void Dispatcher::dispatch_directly(Frames burst) noexcept {
    const bool guessed = several_streams_ && latest_;
    if (guessed) guess_streams(burst);
    for (std::size_t i = 0; i < burst.size(); ++i) {
        if (guessed) {
            latest_ = guesses_[i];
            i = latest_->with_way([&]<class W>(W) { return receive_recalled<W, true>(burst, i); });
        } else if (latest_) {
            i = latest_->with_way([&]<class W>(W) { return receive_recalled<W, false>(burst, i); });
        }
        if (i == burst.size()) break;
        DirectMover mover{context_.kernel, burst[i + (i + 1 < burst.size())].data};
        receive(burst[i], i, mover);
    }
}

// Destinations are forecast, the crew checks and copies, and then each packet takes its turn as on one lcore.
template <class W>
void Dispatcher::dispatch_with_crew(Frames burst) noexcept {
    const std::size_t bth = bth_offset_;
    Stream& stream = *crewed_;
    stream.outlet().settle();
    crew_->begin(context_.kernel);
    std::uint8_t* next = nullptr;
    for (unsigned i = 0; i < burst.size(); ++i) {
        const wire::Frame& frame = burst[i];
        constexpr unsigned fetch_distance = 8;
        const std::uint8_t* later = burst[std::min<std::size_t>(i + fetch_distance, burst.size() - 1)].data;
        __builtin_prefetch(later);
        __builtin_prefetch(later + 64);
        const HeaderMemo* memo = stream.recall<W>(frame, bth);
        const Crew::Job job =
            memo ? stream.forecast<W>(memo->packet(frame), true, next) : parse_and_forecast<W>(frame, next);
        if (job.to) next = job.to + job.size;
        recalled_[i] = memo;
        crew_->add(job);
    }
    crew_->end();

    CrewMover mover{*crew_, context_.kernel};
    for (unsigned i = 0; i < burst.size(); ++i, ++mover.job) {
        crew_->await(i);
        // A memo is never replaced without being cleared first, by a packet that ends the forecast.
        const HeaderMemo* memo = mover.as_forecast ? recalled_[i] : nullptr;
        if (!memo || !stream.try_fast<W>(burst[i], memo->packet(burst[i]), mover)) receive(burst[i], i, mover);
    }
}

template <class W>
Crew::Job Dispatcher::parse_and_forecast(const wire::Frame& frame, std::uint8_t* next) const noexcept {
    wire::Packet packet;
    if (wire::parse(frame, udp_port_, packet)) return {};
    const Directory::Entry* entry = find_stream(packet);
    return entry && entry->stream == crewed_ ? crewed_->forecast<W>(packet, false, next) : Crew::Job{};
}

void Dispatcher::dispatch(Frames burst) noexcept {
    constexpr std::size_t worth_sharing = 24;
    if (!crew_ || burst.size() < worth_sharing) return dispatch_directly(burst);
    crewed_->with_way([&]<class W>(W) { dispatch_with_crew<W>(burst); });
}

}  // namespace rocerx::pipeline
