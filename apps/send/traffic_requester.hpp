// The sending half of RC: a window of unacknowledged packets, and go-back-N.
#pragma once

#include <chrono>
#include <cstdint>
#include <rocerx/buffer.hpp>

namespace rocerx::send {

struct RetryOptions {
    std::uint32_t window = 512;  ///< packets; at least Traffic::ack_interval
    Time timeout = std::chrono::milliseconds{250};
    std::uint32_t retries = 7;  ///< timeouts in a row; RNR NAKs are retried for ever
};

struct RequesterCounters {
    std::uint64_t acks = 0, naks = 0, rnr_naks = 0, timeouts = 0, retransmissions = 0;
};

/// Works on packet numbers, which unlike PSNs do not wrap.
class Requester {
public:
    Requester(const RetryOptions& options, std::uint64_t first) noexcept
        : options_{options}, oldest_{first}, next_{first}, fresh_{first} {}

    /// The first packet that is not acknowledged.
    std::uint64_t oldest() const noexcept { return oldest_; }
    bool all_acknowledged() const noexcept { return oldest_ == fresh_; }
    const RequesterCounters& counters() const noexcept { return counters_; }

    /// Goes back if the timeout has passed. Throws Error when the retries are used up.
    void check_timeout(Time now);
    bool may_send(Time now) const noexcept { return now >= resume_ && next_ - oldest_ < options_.window; }
    bool is_resending() const noexcept { return next_ < fresh_; }
    /// The packet to send now.
    std::uint64_t take(Time now) noexcept;
    /// With packets unacknowledged and nothing to send: when that changes, unless a reply comes first.
    Time wake() const noexcept { return is_resending() ? resume_ : deadline_; }

    /// Takes an AETH for the packet `distance` after oldest(). Throws Error for a NAK that no retry can mend.
    void on_reply(std::uint8_t syndrome, std::int64_t distance, Time now);

private:
    void acknowledge(std::uint64_t up_to, Time now) noexcept;
    void go_back(Time when) noexcept;

    RetryOptions options_;
    std::uint64_t oldest_, next_, fresh_;  ///< `fresh_` was never sent
    Time resume_{}, deadline_{};
    std::uint32_t timeouts_in_a_row_ = 0;
    RequesterCounters counters_;
};

}  // namespace rocerx::send
