#include "diagnose/explainer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "diagnose/frame_faults.hpp"

namespace rocerx::diagnose {
namespace {

using pipeline::Verdict;
using std::to_string;

std::string hex(std::uint64_t value) { return fmt::format("{:#x}", value); }

std::string any_of(const std::set<std::string>& choices) {
    constexpr std::size_t shown = 4;
    if (choices.size() > shown) return fmt::format("one of the {} configured", choices.size());
    return fmt::format("{}", fmt::join(choices, " or "));
}

Finding wrong_key(std::string_view field, std::uint32_t seen, std::uint32_t expected, std::string_view diagnosis) {
    if (__builtin_bswap32(seen) != expected) return {field, hex(seen), hex(expected)};
    return {field, hex(seen), hex(expected), "the sender writes it least significant byte first", diagnosis};
}

Finding misplaced_opcode(const Headers& packet) {
    return {"opcode", opcode_name(packet.opcode()), packet.op.first ? "a Middle or a Last" : "a First or an Only",
            "a message is an Only, or a First, any Middles and a Last"};
}

Finding wrong_opcode(const Headers& packet, const StreamConfig* stream) {
    Finding finding{"opcode", fmt::format("{:#04x} ({})", packet.opcode(), opcode_name(packet.opcode())),
                    "a SEND or a WRITE"};
    if (!stream) return finding;
    finding.expected = fmt::format("{} {}", service_name(stream->transport), stream->rkey ? "WRITE" : "SEND");
    if (stream->placement == Placement::immediate) finding.expected += " with Immediate";
    if (packet.is_data() && packet.op.transport != stream->transport)
        finding.advice = "set the stream's transport to the sender's";
    else if (packet.op.operation == wire::Operation::write && !stream->rkey)
        finding.advice = "a stream takes WRITEs once it has rkey, address and buffer_size";
    else if (packet.op.operation == (stream->rkey ? wire::Operation::write : wire::Operation::send) &&
             (stream->placement != Placement::immediate || packet.op.immediate || !packet.op.last))
        return misplaced_opcode(packet);
    return finding;
}

Finding wrong_vlan(const Headers& packet, const Verdict& verdict) {
    if (verdict.stream->vlan) return {"VLAN", vlan_name(packet.vlan()), vlan_name(*verdict.stream->vlan)};
    return {"VLAN", vlan_name(packet.vlan()), vlan_name(verdict.expected_sender.value_or(Sender{}).vlan),
            "the stream stays with its first sender's VLAN; set vlan to choose one, or to any"};
}

Finding wrong_source(const Headers& packet, const Verdict& verdict) {
    const StreamConfig& stream = *verdict.stream;
    const Sender seen = packet.sender(), first = verdict.expected_sender.value_or(Sender{});
    if (stream.source_ip && seen.ip != *stream.source_ip)
        return {"source IP", seen.ip.to_string(), stream.source_ip->to_string()};
    if (stream.source_qpn && seen.qpn != *stream.source_qpn)
        return {"source QPN", hex(seen.qpn), hex(*stream.source_qpn)};
    constexpr std::string_view advice = "the stream stays with its first sender; give each sender a QPN of its own";
    if (seen.ip != first.ip) return {"source IP", seen.ip.to_string(), first.ip.to_string(), advice};
    return {"source QPN", hex(seen.qpn), hex(first.qpn), advice};
}

Finding wrong_slot_length(const Headers& packet, std::uint64_t slot) {
    constexpr unsigned grh_size = 40;
    Finding finding{"payload length", to_string(packet.payload_size), to_string(slot)};
    if (packet.payload_size + grh_size == slot) {
        finding.advice = "message_size counts the payload alone, without the 40 bytes that verbs puts ahead of it";
    } else if (packet.pad() == 0 && packet.payload_size == (slot + 3) / 4 * 4) {
        finding.advice = "the sender pads the payload but leaves the BTH's pad count at 0";
        finding.diagnosis = "pad_count_unset";
    } else {
        finding.advice = "set message_size to the sender's, or use buffer_size for messages of any length";
    }
    return finding;
}

Finding wrong_length(const Headers& packet, const StreamConfig& stream) {
    const std::uint64_t size = packet.payload_size, slot = stream.message_size + stream.counter.strip;
    const std::uint64_t mtu = stream.transport == Transport::ud ? wire::max_payload : stream.path_mtu;
    const bool only = packet.op.first && packet.op.last;
    const auto finding = [&](std::string expected, std::string_view advice) {
        return Finding{"payload length", to_string(size), std::move(expected), advice};
    };
    if (only && stream.layout() == Layout::slots && size != slot) return wrong_slot_length(packet, slot);
    if (!packet.op.last && size != mtu)
        return finding(to_string(mtu),
                       "all packets of a message but the last carry path_mtu bytes; set it to the sender's");
    if (size > mtu) return finding(fmt::format("at most {}", mtu), "no packet may carry more than the path MTU");
    if (!only && size == 0) return finding("1 or more", "a message's last packet cannot be empty");
    if (packet.op.reth)
        return {"RETH length", to_string(packet.write_length()), only ? to_string(size) : fmt::format("over {}", size),
                "it is the length of the whole message"};
    if (stream.rkey) return finding("the rest of the RETH length", "a WRITE's payloads must add up to its RETH length");
    if (stream.layout() == Layout::slots)
        return finding(fmt::format("its share of a message of {}", slot), "set message_size to the sender's");
    return finding(fmt::format("a message of at most {}", stream.buffer_size), "raise buffer_size");
}

Finding access_denied(const Headers& packet, const StreamConfig& stream) {
    if (!packet.op.reth || !stream.rkey)
        return {"PSN", to_string(packet.psn().value()), "a new message",
                "the first packet of this message was refused"};
    if (packet.rkey() != *stream.rkey) return wrong_key("R_Key", packet.rkey(), *stream.rkey, "rkey_byte_order");
    return {"address range", fmt::format("{:#x} + {}", packet.address(), packet.write_length()),
            fmt::format("within {:#x} + {}", stream.address, stream.buffers * stream.buffer_size),
            "the sender sees buffers x buffer_size bytes at address"};
}

/// What the stream orders its packets by.
Finding position(const Headers& packet, const StreamConfig& stream) {
    const CounterField& counter = stream.counter;
    const auto count = [&](std::uint64_t field) {
        return to_string(field >> counter.shift & ~0ULL >> (64 - counter.bits.value_or(64)));
    };
    const bool sequenced = stream.layout() != Layout::slots || stream.transport == Transport::rc || !packet.op.first;
    if (!sequenced && stream.placement == Placement::immediate && packet.op.immediate)
        return {"count in the immediate", count(packet.immediate().value_or(0))};
    if (sequenced || stream.placement != Placement::counter || counter.offset + counter.width > packet.payload_size)
        return {"PSN", to_string(packet.psn().value())};
    std::uint64_t field = 0;
    for (unsigned i = 0; i < counter.width; ++i)
        field = field << 8 | packet.payload[counter.offset + (counter.big_endian ? i : counter.width - 1 - i)];
    return {"counter", count(field)};
}

std::string_view sequence_advice(Drop reason, const StreamConfig& stream) {
    const bool reliable = stream.transport == Transport::rc;
    switch (reason) {
        case Drop::duplicate:
            return reliable ? "the sender repeats what it has no ACK for; check peer_qpn and the way back"
                            : "the packet came twice";
        case Drop::late:
            return "its buffer was delivered before it came; raise reorder_window or timeout_ms";
        case Drop::incomplete_message:
            return "another packet of this message was lost or refused";
        default:
            return reliable ? "an earlier packet is missing, or first_psn is not the sender's"
                            : "packets before it were lost, or it is a stray that no other followed";
    }
}

Finding out_of_order(const Headers& packet, const Verdict& verdict, const Habits& habits) {
    Finding finding = position(packet, *verdict.stream);
    finding.expected = verdict.expected ? to_string(*verdict.expected) : "the next in sequence";
    finding.advice = sequence_advice(verdict.reason, *verdict.stream);
    if (finding.field == "PSN" && habits.has_constant_psn(packet)) {
        finding.advice = "the sender's PSN never changes; use placement: arrival, immediate or counter";
        finding.diagnosis = "constant_psn";
    } else if (!packet.op.first && !verdict.expected) {
        return {"opcode", opcode_name(packet.opcode()), "a First or an Only",
                "no message is open: its start was lost or refused"};
    }
    return finding;
}

Finding refused_by_stream(const Headers& packet, const Verdict& verdict, const Habits& habits) {
    const StreamConfig& stream = *verdict.stream;
    switch (verdict.reason) {
        case Drop::wrong_qkey:
            return wrong_key("Q_Key", packet.qkey(), stream.qkey, "qkey_byte_order");
        case Drop::wrong_pkey:
            return {"P_Key", hex(packet.pkey()), hex(stream.pkey),
                    "the low 15 bits must be equal, and one side must have bit 15 set"};
        case Drop::wrong_vlan:
            return wrong_vlan(packet, verdict);
        case Drop::wrong_source:
            return wrong_source(packet, verdict);
        case Drop::wrong_length:
            return wrong_length(packet, stream);
        case Drop::access_denied:
            return access_denied(packet, stream);
        default:
            return out_of_order(packet, verdict, habits);
    }
}

}  // namespace

std::string Fault::title() const {
    return stream ? fmt::format("{} on stream {}", info(reason).name, stream->name) : std::string{info(reason).name};
}

std::string Fault::words() const {
    std::string text = fmt::format("{} is {}, expected {}", field, seen, expected);
    if (!advice.empty()) text.append(": ").append(advice);
    if (!diagnosis.empty()) text.append(" [").append(diagnosis).append("]");
    return text;
}

Explainer::Explainer(const Config& config) {
    std::set<std::string> ports, addresses, qpns;
    if (config.ports.empty()) ports.insert(to_string(roce_udp_port));
    for (const PortConfig& port : config.ports) {
        ports.insert(port.udp_port ? to_string(port.udp_port) : "any");
        for (const IpAddress& address : port.ip) addresses.insert(address.to_string());
    }
    for (const StreamConfig& stream : config.streams) {
        qpns_.push_back(stream.qpn), qpns.insert(hex(stream.qpn));
        if (stream.multicast_group) addresses.insert(stream.multicast_group->to_string());
    }
    std::ranges::sort(qpns_);
    expected_ports_ = any_of(ports);
    expected_addresses_ = addresses.empty() ? "a unicast address" : any_of(addresses);
    expected_qpns_ = qpns.empty() ? "2 or more" : any_of(qpns);
}

Fault Explainer::explain(const wire::Frame& frame, const Verdict& verdict) {
    if (frame.size == 0 && verdict.stream) return abandoned(*verdict.stream, verdict.reason);
    return {find(frame, verdict), verdict.reason, verdict.stream};
}

Fault Explainer::abandoned(const StreamConfig& stream, Drop reason) {
    return {{"the rest of the message", "missing", "packets up to a Last", sequence_advice(reason, stream)},
            reason,
            &stream};
}

Finding Explainer::find(const wire::Frame& frame, const Verdict& verdict) {
    if (verdict.reason == Drop::not_roce) return why_not_roce(frame, expected_ports_);
    if (verdict.reason == Drop::no_buffer)
        return {"free buffers", "0", "1 or more", "the consumer is too slow; release buffers sooner, or raise buffers"};
    if (verdict.reason == Drop::handoff_full)
        return {"room in the ring between lcores", "0", "1 or more",
                "the flow arrives on another lcore's queue; steer it with source_ip, source_udp_port or vlan"};
    const auto packet = read_headers(frame);
    if (verdict.reason == Drop::truncated) return why_truncated(frame);
    if (!packet || !packet->whole || verdict.reason == Drop::malformed) return why_malformed(frame);
    if (verdict.reason == Drop::bad_icrc) return bad_icrc(frame, *packet);
    if (verdict.reason == Drop::wrong_destination)
        return {"destination IP", packet->destination_ip().to_string(), expected_addresses_};
    if (verdict.reason == Drop::wrong_opcode) return wrong_opcode(*packet, verdict.stream);
    if (verdict.reason == Drop::unknown_qp || !verdict.stream) return unknown_qp(*packet);
    return refused_by_stream(*packet, verdict, habits_);
}

Finding Explainer::bad_icrc(const wire::Frame& frame, const Headers& packet) {
    Finding finding{"ICRC", icrc_bytes(packet.icrc()), icrc_bytes(packet.right_icrc())};
    if (!looks_like_roce(packet)) {
        finding.advice = "this is probably other UDP traffic";
    } else if (habits_.has_constant_icrc(packet)) {
        finding.advice = "the sender puts a constant there; icrc: off receives it meanwhile";
        finding.diagnosis = "constant";
    } else if (length_leaves_out_icrc(frame)) {
        return length_without_icrc(frame);
    } else if (const IcrcDiagnosis* diagnosis = forensics_.examine(frame, packet)) {
        finding.advice = diagnosis->text, finding.diagnosis = diagnosis->id;
    } else {
        finding.advice = "no known mistake gives this value, so the packet may have changed after it was computed";
    }
    return finding;
}

Finding Explainer::unknown_qp(const Headers& packet) const {
    Finding finding{"destination QPN", hex(packet.qpn()), expected_qpns_};
    if (std::ranges::binary_search(qpns_, __builtin_bswap32(packet.qpn()) >> 8) &&
        !std::ranges::binary_search(qpns_, packet.qpn())) {
        finding.advice = "the sender writes it least significant byte first";
        finding.diagnosis = "qpn_byte_order";
    } else if (packet.qpn() == wire::multicast_qpn) {
        finding.advice = "this is multicast; a UD stream takes it with multicast_group";
    }
    return finding;
}

}  // namespace rocerx::diagnose
