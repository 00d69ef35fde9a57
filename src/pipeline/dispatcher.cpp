#include "pipeline/dispatcher.hpp"

namespace rocerx::pipeline {

static_assert(max_burst <= placement::max_forecasts);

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
        only_datagrams_ &= streams[i]->config().transport == Transport::ud;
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
        return context_.drop_hopeless(frame, {Outcome::dropped, Drop::bad_icrc, config});
    if (operation == Operation::cnp && stream && context_.is_for_us(packet))
        placement::count(stream->outlet().counters.cnp_received);
    if (operation == Operation::cnp || operation == Operation::response || packet.qpn() == wire::cm_qpn)
        return context_.accounts.control(frame, config);
    const bool for_us = context_.is_for_us_or_a_group(packet);
    const Drop reason = !for_us ? Drop::wrong_destination : stream ? Drop::wrong_opcode : Drop::unknown_qp;
    context_.drop_hopeless(frame, {Outcome::dropped, reason, config});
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
    if (entry && entry->stream && packet.op.is_data()) [[likely]] {
        latest_ = entry->stream;
        bth_offset_ = packet.bth - frame.data;
        return entry->stream->receive(frame, packet, mover);
    }
    mover.give_up();
    receive_unusual(frame, index, packet);
}

// Frames whose headers their stream recalls, up to one that a streak may take.
template <class W, bool interleaved>
Dispatcher::Stop Dispatcher::receive_recalled(Frames burst, std::size_t index) noexcept {
    const std::size_t bth = bth_offset_;
    for (Stream* stream = latest_;;) {
        const wire::Frame& frame = burst[index];
        if constexpr (interleaved) {
            guesses_[index + lookahead]->prefetch();
            if (guesses_[index + 1]->shares_way_with(*stream)) guesses_[index + 1]->prefetch_records<W>();
        }
        const HeaderMemo* memo = stream->recall<W>(frame, bth);
        DirectMover mover{context_.kernel, frame_ahead(burst, index)};
        if (!memo || !stream->try_recalled<W>(frame, *memo, mover)) return {index, true};
        if (++index == burst.size() || (interleaved && !guesses_[index]->shares_way_with(*stream))) break;
        if constexpr (interleaved) stream = guesses_[index];
        if (stream->has_streak()) break;
    }
    return {index, false};
}

// All at once, so that the cache misses overlap. A wrong guess only finds no memo.
void Dispatcher::guess_streams(Frames burst, std::size_t begin) noexcept {
    const std::size_t bth = bth_offset_;
    for (std::size_t i = begin; i < burst.size(); ++i) {
        const std::uint32_t qpn = burst[i].size < bth ? 0 : wire::load32(burst[i].data + bth + 4) & 0xffffff;
        const Directory::Entry* entry = directory_.find(qpn);
        guesses_[i] = entry && entry->stream ? entry->stream : latest_;
        streaks_[i] = &guesses_[i]->streak();
    }
    std::fill_n(&guesses_[burst.size()], lookahead, latest_);
    std::fill_n(&streaks_[burst.size()], kernels::streaks_ahead, &latest_->streak());
}

// This and the next return how many frames the streaks took.
std::size_t Dispatcher::follow_one(Stream& stream, Frames frames, Crew* crew) noexcept {
    if (!stream.has_streak()) return 0;
    const kernels::Kernel& kernel = context_.kernel;
    kernels::Streak* const streak = &stream.streak();
    const std::size_t taken = crew ? crew->follow(kernel, *streak, frames, context_.now)
                                   : kernel.follow(&streak, frames.data(), frames.size(), context_.now);
    context_.accounts.accept_unseen(taken);
    stream.catch_up();
    if (context_.accounts.shows_accepted())
        for (const wire::Frame& frame : frames.first(taken)) context_.accounts.show_accepted(frame, stream.config());
    return taken;
}

std::size_t Dispatcher::follow_guesses(Frames burst, std::size_t begin) noexcept {
    if (!guesses_[begin]->has_streak()) return 0;
    const std::size_t taken =
        context_.kernel.follow_many(&streaks_[begin], &burst[begin], burst.size() - begin, context_.now);
    context_.accounts.accept_unseen(taken);
    if (only_datagrams_ && !context_.accounts.shows_accepted()) return taken;
    for (std::size_t i = begin; i < begin + taken; ++i) {
        guesses_[i]->catch_up();
        context_.accounts.show_accepted(burst[i], guesses_[i]->config());
    }
    return taken;
}

// Each frame goes the quickest way that it can: in a streak, by a memo, or parsed.
void Dispatcher::dispatch_directly(Frames burst, std::size_t begin) noexcept {
    const bool guessed = several_streams_ && latest_;
    if (guessed) guess_streams(burst, begin);
    for (std::size_t i = begin, after_hopeless = begin; i < burst.size();) {
        Stop stop{i, true};
        if (latest_) {
            i += guessed ? follow_guesses(burst, i) : follow_one(*latest_, burst.subspan(i));
            if (i == burst.size()) break;
            if (guessed) latest_ = guesses_[i];
            stop = latest_->with_way([&]<class W>(W) {
                return guessed ? receive_recalled<W, true>(burst, i) : receive_recalled<W, false>(burst, i);
            });
        }
        i = stop.index;
        if (!stop.refused) continue;
        DirectMover mover{context_.kernel, frame_ahead(burst, i)};
        context_.hopeless.reset();
        receive(burst[i], i, mover);
        ++i;
        const bool second_in_a_row = context_.hopeless && std::exchange(after_hopeless, i) + 1 == i;
        if (second_in_a_row) i += drop_flood(burst.subspan(i - 1));
    }
}

// The frames behind a hopeless one, for as long as they are like it. Returns how many.
std::size_t Dispatcher::drop_flood(Frames frames) noexcept {
    const Verdict verdict = *context_.hopeless;
    wire::Packet packet;
    if (wire::parse(frames[0], udp_port_, packet)) return 0;
    HeaderMemo memo;
    memo.remember(frames[0], packet);
    std::size_t i = 1;
    for (; i < frames.size() && memo.matches(frames[i]); ++i) {
        const DirectMover mover{context_.kernel, frame_ahead(frames, i)};
        if (mover.icrc_holds(memo.packet(frames[i])) == (verdict.reason == Drop::bad_icrc)) break;
        context_.accounts.drop(frames[i], verdict);
    }
    return i - 1;
}

// For as long as the burst consists of long streaks, and the few packets between them. Returns where that ends.
std::size_t Dispatcher::share_streaks(Frames burst) noexcept {
    constexpr unsigned most_between = 4;
    std::size_t at = 0;
    for (unsigned between = 0; between < most_between && burst.size() - at >= Crew::worth_sharing; ++between) {
        const std::size_t taken = follow_one(*crewed_, burst.subspan(at), crew_);
        if (taken >= Crew::worth_sharing) between = 0;
        at += taken;
        if (at == burst.size()) break;
        crewed_->end_streak();  // the next packet opens one of full length
        dispatch_directly(burst.first(at + 1), at);
        ++at;
    }
    return at;
}

// Destinations are forecast, the crew checks and copies, and then each packet takes its turn as on one lcore.
template <class W>
void Dispatcher::share_packets(Frames burst, std::size_t begin) noexcept {
    const std::size_t bth = bth_offset_;
    Stream& stream = *crewed_;
    stream.end_streak();
    stream.outlet().settle();
    crew_->begin(context_.kernel);
    std::uint8_t* next = nullptr;
    for (unsigned i = begin; i < burst.size(); ++i) {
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
    for (unsigned i = begin; i < burst.size(); ++i, ++mover.job) {
        crew_->await(mover.job);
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
    // A capture of all frames keeps their order.
    if (latest_ && !context_.accounts.shows_accepted()) burst = sorter_.sort(burst, *latest_);
    const std::size_t begin = crew_ ? share_streaks(burst) : 0;
    if (!crew_ || burst.size() - begin < Crew::worth_sharing) return dispatch_directly(burst, begin);
    crewed_->with_way([&]<class W>(W) { share_packets<W>(burst, begin); });
}

}  // namespace rocerx::pipeline
