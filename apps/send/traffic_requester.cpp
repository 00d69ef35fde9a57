#include "traffic_requester.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <rocerx/error.hpp>

#include "wire/opcode.hpp"

namespace rocerx::send {
namespace {

constexpr std::uint8_t kind_mask = 0xe0, code_mask = 0x1f;

/// The codes count 10 us in the steps 1, 2, 3, 4, 6, 8, 12 and so on; 0 stands for 32.
Time rnr_wait(unsigned code) {
    if (code == 0) code = 32;
    const unsigned steps = code == 1 ? 1 : (2 + code % 2) << (code / 2 - 1);
    return std::chrono::microseconds{10} * steps;
}

std::string_view explain(std::uint8_t syndrome) {
    if (syndrome == wire::syndrome::access_error) return "remote access error: check rkey, address and buffer_size";
    if (syndrome == wire::syndrome::invalid_request) return "invalid request: check the sizes and path_mtu";
    return "the receiver failed";
}

}  // namespace

void Requester::check_timeout(Time now) {
    if (all_acknowledged() || now < deadline_) return;
    if (timeouts_in_a_row_++ == options_.retries)
        throw Error{fmt::format("packet {} got no ACK in {} tries; is the receiver running, with this configuration?",
                                oldest_, timeouts_in_a_row_)};
    ++counters_.timeouts;
    go_back(now);
}

std::uint64_t Requester::take(Time now) noexcept {
    if (next_ == oldest_) deadline_ = now + options_.timeout;
    counters_.retransmissions += is_resending();
    fresh_ = std::max(fresh_, next_ + 1);
    return next_++;
}

void Requester::on_reply(std::uint8_t syndrome, std::int64_t distance, Time now) {
    const bool ack = (syndrome & kind_mask) == 0, rnr = (syndrome & kind_mask) == wire::syndrome::rnr;
    ++(ack ? counters_.acks : rnr ? counters_.rnr_naks : counters_.naks);
    if (distance < 0 || std::uint64_t(distance) >= fresh_ - oldest_) return;  // stale, or not about our packets
    acknowledge(oldest_ + distance + ack, now);
    if (ack) return;
    if (!rnr && syndrome != wire::syndrome::sequence_error)
        throw Error{fmt::format("packet {} got NAK {:#04x} ({})", oldest_, syndrome, explain(syndrome))};
    timeouts_in_a_row_ = 0;
    go_back(rnr ? now + rnr_wait(syndrome & code_mask) : std::max(now, resume_));
}

void Requester::acknowledge(std::uint64_t up_to, Time now) noexcept {
    if (up_to == oldest_) return;
    oldest_ = up_to;
    next_ = std::max(next_, oldest_);
    timeouts_in_a_row_ = 0;
    deadline_ = std::max(now, resume_) + options_.timeout;
}

void Requester::go_back(Time when) noexcept {
    next_ = oldest_;
    resume_ = when;
    deadline_ = when + options_.timeout;
}

}  // namespace rocerx::send
