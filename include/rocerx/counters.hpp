// What is counted, each name defined once. Reports, metrics and the docs' tables are made from these lists.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// clang-format off
#define ROCERX_DROP_REASONS(X) \
    X(not_roce, "the frame is not UDP to the RoCE port") \
    X(truncated, "the frame is shorter than its headers claim") \
    X(malformed, "a header breaks the rules of RoCEv2") \
    X(bad_icrc, "the invariant CRC does not match") \
    X(wrong_destination, "the destination IP address is not one of the port's") \
    X(unknown_qp, "no stream has the destination QPN") \
    X(wrong_opcode, "the stream does not take this operation") \
    X(wrong_qkey, "the Q_Key is not the stream's") \
    X(wrong_pkey, "the P_Key does not match the stream's") \
    X(wrong_vlan, "the VLAN is not the stream's") \
    X(wrong_source, "the sender is not the stream's") \
    X(wrong_length, "the payload's length does not fit the stream") \
    X(duplicate, "the packet was received before") \
    X(late, "the packet's buffer was already delivered") \
    X(out_of_sequence, "the packet does not follow those around it") \
    X(incomplete_message, "another packet of the same message was lost") \
    X(access_denied, "the R_Key or address range is not the stream's") \
    X(no_buffer, "the application holds every buffer") \
    X(handoff_full, "the ring to the stream's lcore is full")

#define ROCERX_STREAM_COUNTERS(X) \
    X(messages, "whole messages placed") \
    X(bytes, "payload bytes placed") \
    X(missing, "slots, or bytes of a WRITE window, that never came, wholly lost buffers included") \
    X(buffers, "buffers delivered") \
    X(lost_packets, "packets that gaps in the PSN show to be lost, except under placement by sequence") \
    X(flagged, "packets delivered with a wrong ICRC") \
    X(restarts, "times that the sender's sequence jumped or began again") \
    X(stuck_sequence, "packets dropped because the sender's PSN or counter does not advance") \
    X(ecn_marked, "packets marked Congestion Experienced") \
    X(cnp_sent, "congestion notifications sent") \
    X(cnp_received, "congestion notifications received") \
    X(acks_sent, "RC acknowledgements sent") \
    X(naks_sent, "RC sequence and error NAKs sent") \
    X(rnr_naks_sent, "RC receiver-not-ready NAKs sent")

#define ROCERX_PORT_COUNTERS(X) \
    X(imissed, "frames lost because the receive ring was full: the lcore was too slow") \
    X(rx_nombuf, "times that the mbuf pool was empty") \
    X(ierrors, "frames that the NIC found faulty") \
    X(oversize, "frames longer than the port's MTU") \
    X(phy_discards, "frames lost inside the NIC, for want of its own buffer or of PCIe bandwidth") \
    X(tx_dropped, "replies that the port would not take")
// clang-format on

namespace rocerx {

/// A counter's stable name and its meaning.
struct CounterInfo {
    std::string_view name, help;
};

/// The same, with the member that holds it.
template <class Counters>
struct CounterMember {
    std::string_view name, help;
    std::uint64_t Counters::*member;
};

#define ROCERX_ENUMERATOR(name, help) name,
#define ROCERX_INFO(name, help) CounterInfo{#name, help},
#define ROCERX_FIELD(name, help) std::uint64_t name = 0;
#define ROCERX_STREAM_MEMBER(name, help) CounterMember<StreamCounters>{#name, help, &StreamCounters::name},
#define ROCERX_PORT_MEMBER(name, help) CounterMember<PortCounters>{#name, help, &PortCounters::name},

/// Why a frame was dropped.
enum class Drop : std::uint8_t { ROCERX_DROP_REASONS(ROCERX_ENUMERATOR) };
inline constexpr std::array drop_info{ROCERX_DROP_REASONS(ROCERX_INFO)};
constexpr const CounterInfo& info(Drop reason) { return drop_info[static_cast<std::size_t>(reason)]; }

/// What one stream has received and sent.
struct StreamCounters {
    ROCERX_STREAM_COUNTERS(ROCERX_FIELD)
};
inline constexpr std::array stream_counter_info{ROCERX_STREAM_COUNTERS(ROCERX_STREAM_MEMBER)};

/// What a NIC lost. These frames never reached us, so they are not in the ledger.
struct PortCounters {
    ROCERX_PORT_COUNTERS(ROCERX_FIELD)
};
inline constexpr std::array port_counter_info{ROCERX_PORT_COUNTERS(ROCERX_PORT_MEMBER)};

#undef ROCERX_ENUMERATOR
#undef ROCERX_INFO
#undef ROCERX_FIELD
#undef ROCERX_STREAM_MEMBER
#undef ROCERX_PORT_MEMBER

/// Every frame, counted once: frames == accepted + control + total_dropped(). A frame whose fate is still open (part
/// of an unfinished UC message, or set aside as a possible restart) enters when that is settled.
struct Ledger {
    std::uint64_t frames = 0;
    std::uint64_t accepted = 0;
    std::uint64_t control = 0;                              ///< ARP, neighbour discovery, ping, CNPs, ACKs and CM
    std::array<std::uint64_t, drop_info.size()> dropped{};  ///< indexed by Drop

    std::uint64_t& operator[](Drop reason) { return dropped[static_cast<std::size_t>(reason)]; }
    std::uint64_t operator[](Drop reason) const { return dropped[static_cast<std::size_t>(reason)]; }

    std::uint64_t total_dropped() const {
        std::uint64_t total = 0;
        for (auto count : dropped) total += count;
        return total;
    }

    Ledger& operator+=(const Ledger& other) {
        frames += other.frames, accepted += other.accepted, control += other.control;
        for (std::size_t i = 0; i < dropped.size(); ++i) dropped[i] += other.dropped[i];
        return *this;
    }
    bool operator==(const Ledger&) const = default;
};

/// The counters of one stream or port, with its name.
template <class Counters>
struct Named : Counters {
    std::string name;
};

/// All of a receiver's counters at one moment.
struct Statistics {
    Ledger ledger;
    std::vector<Named<StreamCounters>> streams;  ///< in the configuration's order
    std::vector<Named<PortCounters>> ports;      ///< none when a capture is replayed
};

}  // namespace rocerx
