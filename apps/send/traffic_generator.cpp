#include "traffic_generator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <rocerx/error.hpp>

namespace rocerx::send {
namespace {

constexpr unsigned min_frame_size = 60, framing = 8 + 4 + 12;  // preamble, FCS and gap

constexpr std::uint32_t wire_size(std::uint32_t frame_size) { return std::max(frame_size, min_frame_size) + framing; }

/// Flips one bit of the payload, pad or ICRC.
void corrupt(std::span<std::uint8_t> frame, std::uint32_t payload_size, std::uint32_t random) {
    frame[frame.size() - 1 - random / 8 % (payload_size + wire::icrc_size)] ^= 1U << random % 8;
}

template <class Call>
auto naming_the_stream(const Source& source, Call call) {
    try {
        return call();
    } catch (const Error& error) {
        throw Error{fmt::format("stream '{}': {}", source.traffic().stream().name, error.what())};
    }
}

}  // namespace

Generator::Generator(std::vector<Source> sources, GeneratorOptions options)
    : sources_{std::move(sources)},
      options_{std::move(options)},
      nanoseconds_per_byte_{options_.gigabits_per_second > 0 ? 8 / options_.gigabits_per_second : 0} {
    for (const auto& source : sources_) longest_frame_ = std::max(longest_frame_, source.traffic().max_frame_size());
}

std::span<const std::uint32_t> Generator::fill(std::span<std::uint8_t* const> frames, Time now) {
    link_free_ = std::max(link_free_, double((now - options_.catch_up).count()));
    const double spare_time = double(now.count()) - link_free_;
    if (spare_time < 0) return {};
    double room = double(std::min(frames.size(), max_burst));
    if (nanoseconds_per_byte_ > 0)
        room = std::min(room, 1 + spare_time / (nanoseconds_per_byte_ * wire_size(longest_frame_)));

    const std::size_t count = take_turns(frames.first(std::size_t(room)), now);
    std::uint64_t bytes = 0;
    for (std::size_t i = 0; i < count; ++i) bytes += wire_size(sizes_[i]);
    totals_.frames += count;
    totals_.wire_bytes += bytes;
    link_free_ += double(bytes) * nanoseconds_per_byte_;
    return std::span{sizes_}.first(count);
}

// Lost packets use up turns too, so that the call returns even when all are lost.
std::size_t Generator::take_turns(std::span<std::uint8_t* const> frames, Time now) {
    std::size_t count = 0;
    for (std::size_t turns = 0, idle = 0; turns < frames.size() && idle < sources_.size();) {
        Source& source = sources_[turn_];
        if (++turn_ == sources_.size()) turn_ = 0;
        Transmission turn{};
        if (!naming_the_stream(source, [&] { return source.next(now, turn); })) {
            ++idle;
            continue;
        }
        idle = 0, ++turns;
        sizes_[count] = turn.fault == Fault::none ? source.traffic().build(frames[count], turn.packet)
                                                  : build_faulty(frames[count], source.traffic(), turn);
        count += turn.is_sent();
    }
    return count;
}

std::uint32_t Generator::build_faulty(std::uint8_t* frame, const Traffic& traffic, const Transmission& turn) const {
    const Position position = traffic.locate(turn.packet);
    if (options_.on_fault) options_.on_fault(traffic, position, turn.fault);
    if (!turn.is_sent()) return 0;
    const std::uint32_t size = traffic.build(frame, turn.packet, turn.fault == Fault::ecn);
    if (turn.fault == Fault::corrupt) corrupt({frame, size}, position.size, turn.random);
    return size;
}

void Generator::receive(const wire::Frame& frame, Time now) {
    wire::Packet reply{};
    if (wire::parse(frame, 0, reply) || kernel_->icrc(reply.covered()) != reply.icrc()) return;
    const auto source = std::ranges::find_if(sources_, [&](const Source& candidate) {
        const Traffic& traffic = candidate.traffic();
        return traffic.source_qpn() == reply.qpn() && traffic.route().source_ip == reply.destination_ip();
    });
    if (source != sources_.end()) naming_the_stream(*source, [&] { source->on_reply(reply, now); });
}

Time Generator::wake() const noexcept {
    Time earliest = Time::max();
    for (const auto& source : sources_) earliest = std::min(earliest, source.wake());
    return std::max(earliest, Time{std::llround(std::ceil(link_free_))});
}

bool Generator::done() const noexcept { return std::ranges::all_of(sources_, &Source::done); }

}  // namespace rocerx::send
