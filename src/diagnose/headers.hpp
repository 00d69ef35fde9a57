// A frame's RoCE headers for people: found also where the receiver would not look, and named.
#pragma once

#include <optional>
#include <string>

#include "wire/packet.hpp"

namespace rocerx::diagnose {

/// A packet whose headers can be read.
struct Headers : wire::Packet {
    bool whole;  ///< false: the frame was cut, and the payload and the ICRC must not be read

    bool is_data() const noexcept { return op.is_data() && qpn() != wire::cm_qpn; }
    /// Needs a whole packet.
    std::uint32_t right_icrc() const;
    bool icrc_matches() const { return whole && right_icrc() == icrc(); }
};

/// The headers of a frame to any UDP port, also of one that was cut behind them.
std::optional<Headers> read_headers(const wire::Frame& frame) noexcept;

/// Tells RoCE, even with a wrong ICRC or on a wrong port, from other UDP traffic that happens to parse.
bool looks_like_roce(const Headers& packet);

/// "RC", "UC", "UD" or another service, by an opcode's top three bits.
std::string_view service_name(std::uint8_t opcode) noexcept;
std::string_view service_name(Transport transport) noexcept;

/// Such as "SEND Only with Immediate".
std::string_view operation_name(std::uint8_t opcode) noexcept;

/// Such as "UD SEND Only".
std::string opcode_name(std::uint8_t opcode);

/// An ID, or "untagged".
std::string vlan_name(std::uint16_t vlan);

/// An ICRC's four bytes in wire order.
std::string icrc_bytes(std::uint32_t icrc);

/// Such as "1 gap" or "2 gaps".
std::string counted(std::uint64_t count, std::string_view noun);

}  // namespace rocerx::diagnose
