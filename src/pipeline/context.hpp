// What the streams of one pipeline share.
#pragma once

#include "kernels/streak.hpp"
#include "pipeline/accounts.hpp"
#include "pipeline/pipeline.hpp"
#include "pipeline/timers.hpp"
#include "transport/neighbours.hpp"

namespace rocerx::pipeline {

struct Context {
    explicit Context(const Setup& setup)
        : kernel{*setup.kernel},
          accounts{setup.tap, setup.tap_all},
          timers{setup.streams.size()},
          replies{kernel, setup.mac, 2 * max_burst},  // an ACK and a CNP for each frame
          neighbours{setup.port.ip, setup.answer_neighbours, replies},
          takes_any_destination{setup.port.ip.empty()} {
        replying.reserve(max_burst);
    }

    bool is_for_us(const wire::Packet& packet) const noexcept {
        return takes_any_destination || neighbours.is_ours(packet.destination_ip());
    }

    bool is_for_us_or_a_group(const wire::Packet& packet) const noexcept {
        return packet.qpn() == wire::multicast_qpn || is_for_us(packet);
    }

    /// Drops a frame for its headers, or its ICRC, alone. Others like it would get the same verdict and change nothing.
    void drop_hopeless(const wire::Frame& frame, const Verdict& verdict) noexcept {
        accounts.drop(frame, verdict);
        hopeless = verdict;
    }

    Time now{};
    const kernels::Kernel& kernel;
    Accounts accounts;
    std::vector<Stream*> replying;  ///< RC streams with a reply to send after this burst
    Timers timers;
    transport::Replies replies;
    transport::Neighbours neighbours;
    bool takes_any_destination;
    std::optional<Verdict> hopeless;              ///< the last such
    kernels::Fingerprint unwanted_fingerprint{};  ///< the ring of streaks that need none
};

}  // namespace rocerx::pipeline
