// A pipeline with one stream, a sender whose every message can be recognised, and a consumer.
#pragma once

#include <deque>
#include <thread>

#include "pipeline/crew.hpp"
#include "pipeline/pipeline.hpp"
#include "wire/builder.hpp"

namespace rocerx::test {

using namespace std::chrono_literals;
using Bytes = std::vector<std::uint8_t>;
using Frames = std::vector<Bytes>;
using Ids = std::vector<std::int64_t>;

inline constexpr std::int64_t hole = -1, garbage = -2;

/// A UD stream of 32-byte slots that begins at PSN 0.
StreamConfig slots(std::uint64_t per_buffer, Transport transport = Transport::ud);
StreamConfig packed(std::uint64_t size, Transport transport = Transport::ud);
StreamConfig region(std::uint64_t size, Transport transport = Transport::uc);

/// The bytes of message `id`; from 8 bytes on, they tell which it is.
Bytes payload(std::int64_t id, std::size_t size);
/// The message that these bytes are, `hole` for zeros, else `garbage`.
std::int64_t identify(std::span<const std::uint8_t> bytes);
Ids sequence(std::int64_t begin, std::int64_t end);
Bytes corrupted(Bytes frame);

struct Source {
    explicit Source(const StreamConfig& stream);

    /// The packets of the next message. A WRITE goes to `address`, which then moves on.
    Frames message(std::int64_t id, std::size_t size);
    /// Those of messages `begin` to `end`, of the stream's size.
    Frames messages(std::int64_t begin, std::int64_t end);
    Bytes frame(const wire::Headers& fields, std::span<const std::uint8_t> data) const;

    StreamConfig config;
    wire::Route route;
    wire::Headers headers;
    std::uint64_t count = 0;  ///< goes into the immediate or the counter field
    bool immediate = false;
};

struct Delivered {
    Bytes bytes;
    BufferInfo info;
    std::vector<Hole> missing;
    std::vector<Message> messages;

    /// What each slot, or each listed message, holds.
    Ids ids() const;
    bool operator==(const Delivered& other) const;
};

struct Answer {
    std::uint8_t syndrome;
    std::uint32_t psn, msn;
    bool operator==(const Answer&) const = default;
};

class Rig : placement::BufferQueue {
public:
    /// With `helpers`, a crew of that many threads shares the ICRC and the copy. The streams of `setup` are served too.
    explicit Rig(StreamConfig stream, pipeline::Setup setup = {}, std::optional<unsigned> helpers = {});
    ~Rig() override;

    void feed(const Frames& frames, std::size_t burst = 32);
    void feed(const Bytes& frame) { feed(Frames{frame}); }
    void wait(Time silence);
    void request(pipeline::Request request);
    /// Ends the run, and throws unless every frame is in the ledger once.
    void finish();
    /// The consumer keeps what it gets, until told otherwise.
    void hold(bool holding);

    /// For another rig to serve this one's stream, and deliver to it.
    pipeline::StreamBinding binding() { return {&config, this}; }
    /// Whether the two have delivered, counted and replied the same.
    bool agrees_with(const Rig& other) const;

    Ledger ledger() const { return pipeline_->ledger(); }
    StreamCounters counters() const { return pipeline_->counters(0); }
    /// The RC replies since the last call.
    std::vector<Answer> take_answers();

    StreamConfig config;
    Source source;
    std::vector<Delivered> buffers;
    Frames replies;

private:
    placement::BufferState* acquire() noexcept override;
    void deliver(placement::BufferState& buffer) noexcept override;
    void collect_replies();

    std::deque<std::vector<std::byte>> memory_;
    std::deque<placement::BufferState> states_;
    std::deque<placement::BufferState*> free_, held_;
    bool holding_ = false;
    std::uint64_t fed_ = 0;
    Time now_ = 1000s;
    std::unique_ptr<pipeline::Crew> crew_;
    std::unique_ptr<pipeline::Pipeline> pipeline_;
    std::vector<std::jthread> helpers_;
};

}  // namespace rocerx::test
