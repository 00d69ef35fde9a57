#include "diagnose/headers.hpp"

#include <fmt/core.h>

namespace rocerx::diagnose {
namespace {

/// parse() reads nothing behind the BTH, so a frame that has one can pose as whole.
bool parse_cut(const wire::Frame& frame, wire::Packet& packet) noexcept {
    const auto link = wire::parse_link(frame);
    if (!link) return false;
    const unsigned ip_size = link->type == wire::ether_type::ipv6 ? wire::ipv6_size : wire::ipv4_size;
    if (frame.size < link->offset + ip_size + wire::udp_size + wire::bth_size) return false;
    wire::Frame posing = frame;
    posing.size = UINT32_MAX;
    return !wire::parse(posing, 0, packet) && packet.payload <= frame.data + frame.size;
}

}  // namespace

std::uint32_t Headers::right_icrc() const {
    static const kernels::Kernel& kernel = kernels::choose();
    return kernel.icrc(covered());
}

std::optional<Headers> read_headers(const wire::Frame& frame) noexcept {
    std::optional<Headers> packet{std::in_place};
    const auto fault = wire::parse(frame, 0, *packet);
    packet->whole = !fault;
    if (fault && (fault != Drop::truncated || !parse_cut(frame, *packet))) packet.reset();
    return packet;
}

bool looks_like_roce(const Headers& packet) {
    const bool usual_headers = packet.op.operation != wire::Operation::unknown && (packet.pkey() & 0x7fff) == 0x7fff;
    return packet.destination_port() == roce_udp_port || usual_headers || packet.icrc_matches();
}

std::string_view service_name(std::uint8_t opcode) noexcept {
    constexpr std::string_view names[] = {"RC", "UC", "RD", "UD", "CNP", "XRC", "vendor", "vendor"};
    return names[opcode >> 5];
}

std::string_view service_name(Transport transport) noexcept {
    return service_name(wire::data_opcode(transport, wire::Operation::send, true, true, false));
}

std::string_view operation_name(std::uint8_t opcode) noexcept {
    // clang-format off
    constexpr std::string_view names[32] = {
        "SEND First", "SEND Middle", "SEND Last", "SEND Last with Immediate", "SEND Only", "SEND Only with Immediate",
        "WRITE First", "WRITE Middle", "WRITE Last", "WRITE Last with Immediate", "WRITE Only",
        "WRITE Only with Immediate", "READ Request", "READ Response First", "READ Response Middle",
        "READ Response Last", "READ Response Only", "Acknowledge", "Atomic Acknowledge", "Compare and Swap",
        "Fetch and Add", "", "SEND Last with Invalidate", "SEND Only with Invalidate", "", "", "", "", "FLUSH",
        "ATOMIC WRITE"};
    // clang-format on
    if (wire::opcodes[opcode].operation == wire::Operation::unknown) return "unknown operation";
    return opcode == wire::cnp_opcode ? "CNP" : names[opcode & 31];
}

std::string opcode_name(std::uint8_t opcode) {
    if (opcode == wire::cnp_opcode) return "CNP";
    return fmt::format("{} {}", service_name(opcode), operation_name(opcode));
}

std::string vlan_name(std::uint16_t vlan) { return vlan == untagged ? "untagged" : std::to_string(vlan); }

std::string icrc_bytes(std::uint32_t icrc) {
    // Twice for each frame of a bad sender, where fmt would take as long as all the rest.
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text(11, ' ');
    for (unsigned at = 0; at < text.size(); at += 3, icrc >>= 8)
        text[at] = digits[icrc >> 4 & 15], text[at + 1] = digits[icrc & 15];
    return text;
}

std::string counted(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace rocerx::diagnose
