#include "diagnose/frame_faults.hpp"

#include <fmt/core.h>

#include "diagnose/headers.hpp"

namespace rocerx::diagnose {
namespace {

using std::to_string;
using namespace wire;

constexpr std::uint16_t roce_v1_type = 0x8915;

/// Where the headers lie if the frame is RoCEv2. Fields beyond its end read as 0.
struct Layers {
    explicit Layers(const Frame& frame)
        : frame{frame},
          link{parse_link(frame).value_or(Link{0, 0, ethernet_size})},
          ipv6{link.type == ether_type::ipv6},
          udp{link.offset + (ipv6 ? ipv6_size : ipv4_size)} {}

    unsigned byte(unsigned at) const { return at < frame.size ? frame.data[at] : 0; }
    unsigned word(unsigned at) const { return byte(at) << 8 | byte(at + 1); }
    unsigned udp_length() const { return word(udp + 4); }

    const Frame& frame;
    Link link;
    bool ipv6;
    unsigned udp;
};

std::optional<Finding> odd_ip_header(const Layers& at) {
    const unsigned ip = at.link.offset, version = at.byte(ip) >> 4;
    if (version != (at.ipv6 ? 6 : 4)) return Finding{"IP version", to_string(version), at.ipv6 ? "6" : "4"};
    if (at.ipv6) return std::nullopt;
    if (const unsigned words = at.byte(ip) & 15; words != 5)
        return Finding{"IP header length", to_string(words * 4), "20", "RoCEv2 allows no IP options"};
    if (at.word(ip + 6) & 0x3fff)
        return Finding{"IP flags and fragment offset", fmt::format("{:#06x}", at.word(ip + 6)), "0x4000",
                       "RoCEv2 cannot be fragmented, so the packet must fit the MTU of every link"};
    return std::nullopt;
}

}  // namespace

Finding why_not_roce(const Frame& frame, std::string_view expected_ports) {
    const Layers at{frame};
    if (!at.ipv6 && at.link.type != ether_type::ipv4) {
        Finding finding{"EtherType", fmt::format("{:#06x}", at.link.type), "0x0800 or 0x86dd"};
        if (at.link.type == roce_v1_type)
            finding.advice = "the sender speaks RoCEv1; select a RoCE v2 GID", finding.diagnosis = "roce_v1";
        return finding;
    }
    if (const unsigned protocol = at.byte(at.link.offset + (at.ipv6 ? 6 : 9)); protocol != udp_protocol)
        return {"IP protocol", to_string(protocol), "17 (UDP)"};
    if (const auto finding = at.ipv6 ? std::nullopt : odd_ip_header(at)) return *finding;
    Finding finding{"UDP destination port", to_string(at.word(at.udp + 2)), std::string{expected_ports}};
    if (const auto packet = read_headers(frame); packet && looks_like_roce(*packet)) {
        finding.advice = "this is RoCEv2 on another port; change the sender's port, or set udp_port to it";
        finding.diagnosis = "wrong_udp_port";
    }
    return finding;
}

Finding why_truncated(const Frame& frame) {
    const Layers at{frame};
    const unsigned claimed = at.udp + at.udp_length();
    if (frame.size < at.udp + udp_size || claimed <= frame.size)
        return {"frame length", to_string(frame.size),
                fmt::format("{} or more", at.udp + udp_size + bth_size + icrc_size),
                "the frame ends within its headers"};
    return {"frame length", to_string(frame.size), to_string(claimed),
            claimed - frame.size == icrc_size
                ? "just the ICRC is missing, which the sender must append ahead of the Ethernet FCS"
                : "a snap length or a receive buffer cut the frame, or the sender's length fields are too large"};
}

Finding why_malformed(const Frame& frame) {
    const Layers at{frame};
    if (const auto finding = odd_ip_header(at)) return *finding;
    if (length_leaves_out_icrc(frame)) return length_without_icrc(frame);
    const unsigned from_ip = at.ipv6 ? at.word(at.link.offset + 4) : at.word(at.link.offset + 2);
    const unsigned from_udp = at.udp_length() + (at.ipv6 ? 0 : ipv4_size), bth = at.udp + udp_size;
    if (from_ip != from_udp)
        return {at.ipv6 ? "IP payload length" : "IP total length", to_string(from_ip), to_string(from_udp),
                "it disagrees with the UDP length; both run through the pad and the ICRC"};
    if (const unsigned version = at.byte(bth + 1) & 15) return {"BTH transport version", to_string(version), "0"};
    const unsigned least = udp_size + opcodes[at.byte(bth)].header_size + (at.byte(bth + 1) >> 4 & 3) + icrc_size;
    return {"UDP length", to_string(at.udp_length()), fmt::format("{} or more", least),
            "it leaves no room for the opcode's headers, the pad and the ICRC"};
}

bool length_leaves_out_icrc(const Frame& frame) {
    const Layers at{frame};
    const unsigned end = at.udp + at.udp_length();
    if (at.udp_length() < udp_size + bth_size || frame.size < end + icrc_size) return false;
    return Headers{{.ip = frame.data + at.link.offset, .covered_size = end - at.link.offset, .ipv6 = at.ipv6}, true}
        .icrc_matches();
}

Finding length_without_icrc(const Frame& frame) {
    const unsigned length = Layers{frame}.udp_length();
    return {"UDP length", to_string(length), to_string(length + icrc_size),
            "the sender leaves the ICRC out of the length; both the UDP and the IP length count it",
            "length_without_icrc"};
}

}  // namespace rocerx::diagnose
