// Which packet of one stream goes out next: its traffic with pauses, retransmissions and faults.
#pragma once

#include <map>
#include <optional>

#include "traffic.hpp"
#include "traffic_faults.hpp"
#include "traffic_requester.hpp"

namespace rocerx::send {

struct SourceOptions {
    std::uint64_t acquisitions = 1;         ///< 0: no end
    std::optional<std::uint64_t> messages;  ///< instead of `acquisitions`
    std::uint64_t skip = 0;                 ///< of those messages, the first ones to leave out
    std::optional<Time> pause;              ///< between acquisitions; unset: twice the stream's acquisition_gap
    FaultOptions faults;
    RetryOptions retry;
    bool imagine_replies = false;  ///< RC with nobody to answer: act as if a perfect responder did so at once
};

/// One turn on the wire.
struct Transmission {
    std::uint64_t packet;
    Fault fault = Fault::none;
    std::uint32_t random = 0;

    /// False if the packet is lost, or will come in a later turn.
    bool is_sent() const noexcept { return fault != Fault::loss && fault != Fault::reorder; }
};

class Source {
public:
    /// Throws ConfigError.
    Source(Traffic traffic, const SourceOptions& options);

    /// Takes the next turn, or returns false if nothing may be sent now. Throws Error when RC gives up.
    bool next(Time now, Transmission& turn) {
        if (fresh_ < plain_until_) [[likely]] {
            ++transmissions_;
            turn = {fresh_++};
            return true;
        }
        return next_with_care(now, turn);
    }
    /// No turn comes before this time, unless a reply does.
    Time wake() const noexcept;
    /// Everything is sent and, on RC, acknowledged.
    bool done() const noexcept { return fresh_ == end_ && is_settled(); }

    /// Takes an ACK, NAK or CNP that is addressed to this sender. Throws Error when RC gives up.
    void on_reply(const wire::Packet& reply, Time now);

    const Traffic& traffic() const noexcept { return traffic_; }
    /// The first packet that has not had a turn.
    std::uint64_t fresh() const noexcept { return fresh_; }
    std::uint64_t packets() const noexcept { return fresh_ - first_; }
    const PerFault<std::uint64_t>& faults() const noexcept { return fault_counts_; }
    std::uint64_t cnps() const noexcept { return cnps_; }
    /// Empty unless the stream is RC.
    const std::optional<Requester>& requester() const noexcept { return requester_; }

private:
    bool is_settled() const noexcept { return late_.empty() && (!requester_ || requester_->all_acknowledged()); }
    bool has_fresh(Time now) const noexcept { return fresh_ != stop_ && now >= resume_; }
    bool next_with_care(Time now, Transmission& turn);
    std::optional<std::uint64_t> next_packet(Time now);
    std::optional<Transmission> next_turn(Time now);
    void plan_stop() noexcept;
    void imagine_reply(const Transmission& transmission, Time now);

    Traffic traffic_;
    Time pause_, resume_{};
    std::uint64_t first_, fresh_, end_;
    std::uint64_t stop_ = 0;         ///< the packet before which comes the next pause, or the end
    std::uint64_t plain_until_ = 0;  ///< the packets before this one simply follow each other
    std::optional<Requester> requester_;
    bool imagine_replies_, imagined_nak_ = false;
    std::uint64_t cnps_ = 0;

    FaultSequence faults_;
    std::uint32_t distance_;
    std::uint64_t transmissions_ = 0;
    std::multimap<std::uint64_t, std::uint64_t> late_;  ///< packets, by the transmission ahead of which they go
    PerFault<std::uint64_t> fault_counts_{};
};

}  // namespace rocerx::send
