#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rocerx {

using MacAddress = std::array<std::uint8_t, 6>;

/// An IP address, stored as a RoCE GID is: IPv4 as ::ffff:a.b.c.d.
struct IpAddress {
    std::array<std::uint8_t, 16> bytes{};

    /// Reads "192.0.2.1" or "2001:db8::1"; empty if the text is neither.
    static std::optional<IpAddress> parse(std::string_view text);

    bool is_v4() const noexcept;
    bool is_multicast() const noexcept;
    std::string to_string() const;
    auto operator<=>(const IpAddress&) const = default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's
};

/// The VLAN of a frame that has no tag, or only a priority tag.
inline constexpr std::uint16_t untagged = 0;

/// Who sent a packet.
struct Sender {
    IpAddress ip;
    std::uint16_t vlan = untagged;
    std::uint32_t qpn = 0;  ///< UD only; other transports do not carry it
    bool operator==(const Sender&) const = default;
};

}  // namespace rocerx
