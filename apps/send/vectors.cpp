#include "vectors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "wire/packet.hpp"

namespace rocerx::send {
namespace {

unsigned keep_digits(unsigned bus_bytes) { return (bus_bytes + 3) / 4; }

void append_beat(std::string& text, std::span<const std::uint8_t> bytes, bool last, unsigned bus_bytes) {
    text += last ? "1_" : "0_";
    for (int digit = int(keep_digits(bus_bytes)) - 1; digit >= 0; --digit)
        text += "0137f"[std::clamp(int(bytes.size()) - 4 * digit, 0, 4)];
    text += '_';
    text.append(2 * (bus_bytes - bytes.size()), '0');
    fmt::format_to(std::back_inserter(text), "{:02x}\n", fmt::join(bytes.rbegin(), bytes.rend(), ""));
}

}  // namespace

std::string vectors_preamble(unsigned bus_bytes) {
    return fmt::format(
        "// RoCEv2 frames from the destination MAC address through the ICRC, one AXI-Stream beat a line.\n"
        "// {{tlast[3:0], tkeep[{}:0], tdata[{}:0]}}, with the first byte on the wire in tdata[7:0].\n",
        4 * keep_digits(bus_bytes) - 1, 8 * bus_bytes - 1);
}

std::string vectors_of(std::span<const std::uint8_t> frame, std::uint64_t number, unsigned bus_bytes) {
    std::string text = fmt::format("// frame {}: {} bytes", number, frame.size());
    if (wire::Packet packet{}; !wire::parse({frame.data(), std::uint32_t(frame.size())}, 0, packet))
        text += fmt::format(", opcode {:#04x}, PSN {}, payload {} bytes", packet.opcode(), packet.psn().value(),
                            packet.payload_size);
    text += fmt::format(", ICRC on the wire {:02x}\n", fmt::join(frame.last(wire::icrc_size), " "));
    for (std::size_t at = 0; at < frame.size(); at += bus_bytes) {
        const std::size_t left = frame.size() - at;
        append_beat(text, frame.subspan(at, std::min<std::size_t>(left, bus_bytes)), left <= bus_bytes, bus_bytes);
    }
    return text;
}

}  // namespace rocerx::send
