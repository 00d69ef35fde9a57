// The whole way of a burst of frames, for any frame source and buffer queue.
#pragma once

#include <memory>
#include <span>

#include "pipeline/setup.hpp"

namespace rocerx::pipeline {

inline constexpr std::size_t max_burst = 512;

enum class Request : std::uint8_t {
    flush = 1,   ///< deliver the open buffers
    resync = 2,  ///< and forget the sender: its next packet starts an acquisition
};

/// Serves the streams of one receive queue. One thread drives it; calls marked "any thread" are for the others.
class Pipeline {
public:
    explicit Pipeline(Setup setup);
    ~Pipeline();

    /// Takes up to max_burst frames, and keeps no pointer into them. `now` never goes back.
    void process(std::span<const wire::Frame> burst, Time now) noexcept;

    /// Serves timeouts, announcements and requests, a bounded amount at a time; true if more is due. Call it when the
    /// source has run dry, and every millisecond or so if it never does. A replay calls it before each frame.
    bool advance(Time now) noexcept;

    /// Settles what is pending and delivers the open buffers. No frame may follow.
    void finish(Time now) noexcept;

    /// The frames to transmit after the last process() or advance(); valid until the next one.
    std::span<const std::span<const std::uint8_t>> replies() const noexcept;

    /// The frames of the last process() to pass on, in order.
    std::span<const Handoff> handoffs() const noexcept;

    /// Counts a frame that could not be given to any process().
    void drop_unprocessed(const wire::Frame& frame, Drop reason) noexcept;

    /// Asks the next advance() to act on a stream, by its index in the setup. Any thread.
    void request(std::size_t stream, Request request) noexcept;
    /// True until every request to that stream has been served. Any thread.
    bool has_requests(std::size_t stream) const noexcept;

    /// As of the last call that changed them. Any thread.
    Ledger ledger() const noexcept;
    /// Among several UD streams, `messages` and `bytes` may be 10 ms older.
    StreamCounters counters(std::size_t stream) const noexcept;

private:
    class Implementation;
    std::unique_ptr<Implementation> implementation_;
};

}  // namespace rocerx::pipeline
