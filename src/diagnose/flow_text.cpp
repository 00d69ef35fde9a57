// The flow summary as text.
#include <fmt/format.h>

#include <vector>

#include "diagnose/flow_summary.hpp"

namespace rocerx::diagnose {
namespace {

using Parts = std::vector<std::string>;

std::string span(const Range& range) {
    return range.is_one_value() ? std::to_string(range.least) : fmt::format("{} to {}", range.least, range.most);
}

std::string hex_span(const Range& range) {
    return range.is_one_value() ? fmt::format("{:#x}", range.least)
                                : fmt::format("{:#x} to {:#x}", range.least, range.most);
}

std::string duration(Time time) {
    const double seconds = std::chrono::duration<double>{time}.count();
    if (seconds >= 1) return fmt::format("{:.2f} s", seconds);
    return seconds >= 1e-3 ? fmt::format("{:.2f} ms", seconds * 1e3) : fmt::format("{:.2f} us", seconds * 1e6);
}

/// Such as "12.4 M".
std::string scaled(double value) {
    constexpr std::string_view prefixes[] = {"", "k", "M", "G", "T"};
    std::size_t step = 0;
    for (; value >= 999.5 && step + 1 < std::size(prefixes); ++step) value /= 1000;
    return fmt::format("{:.3g} {}", value, prefixes[step]);
}

std::string heading(const Flow& flow) {
    const FlowKey& key = flow.key;
    const std::string_view service = service_name(static_cast<std::uint8_t>(key.service));
    return fmt::format("  {}{} -> {} QP {:#x}{}, {}, {}{}, UDP {} -> {}\n", key.source.to_string(),
                       flow.traits.qkey.empty() ? "" : fmt::format(" QP {:#x}", key.source_qpn),
                       key.destination.to_string(), key.qpn, key.qpn == wire::cm_qpn ? " (connection manager)" : "",
                       service, key.vlan == untagged ? "" : "VLAN ", vlan_name(key.vlan), span(flow.traits.source_port),
                       key.udp_port);
}

Parts opcodes(const Flow& flow) {
    Parts parts;
    for (unsigned low = 0; low < flow.traits.opcodes.size(); ++low)
        if (const std::uint64_t count = flow.traits.opcodes[low])
            parts.push_back(fmt::format("{} {}", count, operation_name(flow.key.service | low)));
    return parts;
}

Parts sizes(const Flow& flow) {
    const Traits& traits = flow.traits;
    if (traits.payload.empty()) return {};
    Parts parts{span(traits.payload) + " bytes a packet"};
    if (traits.path_mtu && !traits.message.empty()) parts.push_back(span(traits.message) + " a message");
    if (traits.path_mtu) parts.push_back(fmt::format("path MTU {}", traits.path_mtu));
    parts.push_back(fmt::format("{} in all", flow.bytes));
    return parts;
}

Parts keys(const Traits& traits) {
    Parts parts{"P_Key " + hex_span(traits.pkey)};
    if (!traits.qkey.empty()) parts.push_back("Q_Key " + hex_span(traits.qkey));
    if (!traits.rkey.empty())
        parts.push_back("R_Key " + hex_span(traits.rkey) + ", addresses " + hex_span(traits.addresses));
    return parts;
}

Parts replies(const Traits& traits) {
    if (!traits.replies()) return {};
    return {counted(traits.acks, "ACK"), counted(traits.naks, "NAK"), counted(traits.rnr_naks, "RNR NAK")};
}

Parts rate(const Flow& flow) {
    const Time time = flow.last_time - flow.first_time;
    if (time == Time{}) return {};
    const double per_second = static_cast<double>(flow.packets - 1) / std::chrono::duration<double>{time}.count();
    Parts parts{fmt::format("{}pps over {}", scaled(per_second), duration(time))};
    if (flow.bytes) parts.push_back(scaled(per_second * 8 * flow.bytes / flow.packets) + "b/s of payload");
    parts.push_back("longest pause " + duration(flow.longest_pause));
    return parts;
}

Parts icrcs(const Flow& flow) {
    Parts parts{fmt::format("{} right, {} wrong", flow.packets - flow.bad_icrc - flow.cut, flow.bad_icrc)};
    if (flow.cut) parts.push_back(fmt::format("{} cut off", flow.cut));
    return parts;
}

}  // namespace

std::string Flow::to_text() const {
    std::string text = heading(*this);
    const auto row = [&](std::string_view label, const Parts& parts) {
        if (!parts.empty()) text += fmt::format("    {:<9}{}\n", label, fmt::join(parts, ", "));
    };
    row("packets", {fmt::format("{}, from frame {}", packets, first_frame)});
    row("opcodes", opcodes(*this));
    row("payload", sizes(*this));
    row("keys", keys(traits));
    if (traits.psn.packets) row("PSN", {traits.psn.to_text()});
    row("replies", replies(traits));
    row("rate", rate(*this));
    row("ECN", {fmt::format("{} marked, DSCP {}", ecn_marked, span(traits.dscp))});
    row("ICRC", icrcs(*this));
    return text;
}

std::string FlowSummary::to_text() const {
    if (flows_.empty()) return "No RoCEv2 packets were found.\n";
    std::string text = "Flows\n";
    std::uint64_t phantoms = 0;
    for (const Flow& flow : flows_) {
        if (is_phantom(flow))
            phantoms += flow.packets;
        else
            text += flow.to_text();
    }
    if (phantoms)
        text += fmt::format("  and {} with a wrong ICRC and headers like no flow's\n", counted(phantoms, "packet"));
    if (unlisted_) text += fmt::format("  and {} of more flows than can be listed\n", counted(unlisted_, "packet"));
    return text;
}

}  // namespace rocerx::diagnose
