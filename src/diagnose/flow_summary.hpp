// Who sent what to which queue pair, in bounded memory.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <string>

#include "diagnose/headers.hpp"
#include "diagnose/psn_history.hpp"

namespace rocerx::diagnose {

struct Range {
    std::uint64_t least = UINT64_MAX, most = 0;

    void add(std::uint64_t value) noexcept { least = std::min(least, value), most = std::max(most, value); }
    bool empty() const noexcept { return least > most; }
    bool is_one_value() const noexcept { return least == most; }
    bool varies() const noexcept { return least < most; }
};

/// A range that also knows the value that most packets have, if there is one.
struct KeyRange : Range {
    std::uint64_t usual = 0, lead = 0;

    void add(std::uint64_t value) noexcept {
        Range::add(value);
        if (lead == 0) usual = value;
        lead += value == usual ? 1 : -1;
    }
};

struct FlowKey {
    IpAddress source, destination;
    std::uint32_t qpn, source_qpn;
    std::uint16_t vlan, udp_port;
    std::uint32_t service;  ///< the opcode's top three bits, in place

    bool operator==(const FlowKey&) const = default;
    /// Any order serves, and this one is quick.
    bool operator<(const FlowKey& other) const noexcept { return std::memcmp(this, &other, sizeof other) < 0; }
};

/// What a flow's headers say. Packets with a wrong ICRC count only while the flow has no others.
struct Traits {
    Range source_port, dscp;
    KeyRange pkey, qkey, rkey;
    Range payload, message;      ///< sizes of the data packets, and of the whole messages
    Range addresses;             ///< where the WRITEs begin and end
    std::uint32_t path_mtu = 0;  ///< if a First or a Middle showed it
    std::uint64_t sends = 0, writes = 0, acks = 0, naks = 0, rnr_naks = 0;
    std::array<std::uint64_t, 32> opcodes{};  ///< packets, by the opcode's low five bits
    PsnHistory psn;                           ///< of the requests

    std::optional<std::uint64_t> open_message;  ///< its bytes so far
    wire::Psn previous, first_ack;

    std::uint64_t replies() const noexcept { return acks + naks + rnr_naks; }
};

struct Flow {
    FlowKey key;
    std::uint64_t first_frame = 0;
    std::uint64_t packets = 0, bytes = 0, bad_icrc = 0, cut = 0, ecn_marked = 0;
    Time first_time{}, last_time{}, longest_pause{};
    std::uint64_t breaks = 0;  ///< FlowSummary's count of them at this flow's last packet
    Traits traits;

    bool is_doubtful() const noexcept { return bad_icrc == packets; }
    std::string to_text() const;
};

enum class IcrcState : std::uint8_t { right, wrong, cut_off };

class FlowSummary {
public:
    static constexpr std::size_t max_flows = 4096;
    static constexpr std::size_t max_doubtful = 1024;  ///< so that corruption cannot crowd out real flows

    void add(const wire::Frame& frame, const Headers& packet, IcrcState icrc);

    /// Some frames were not shown, so what follows is no gap of the sender's.
    void note_break() noexcept { ++breaks_; }

    const std::deque<Flow>& flows() const noexcept { return flows_; }
    /// Packets of flows beyond the limits.
    std::uint64_t unlisted() const noexcept { return unlisted_; }

    /// Whether the flow is probably just another's packets with a corrupted header.
    bool is_phantom(const Flow& flow) const noexcept { return flow.is_doubtful() && flow.packets * 20 < busiest_; }

    std::string to_text() const;

private:
    Flow* find(const FlowKey& key, IcrcState icrc);

    std::deque<Flow> flows_;  ///< in order of appearance
    std::map<FlowKey, Flow*> index_;
    Flow* latest_ = nullptr;
    std::uint64_t doubtful_ = 0, unlisted_ = 0, breaks_ = 0, busiest_ = 0;
};

}  // namespace rocerx::diagnose
