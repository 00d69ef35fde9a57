// What rocerx accepts but a hardware NIC may not.
#pragma once

#include <array>
#include <string_view>

#include "diagnose/headers.hpp"

namespace rocerx::diagnose {

struct HardwareNote {
    std::string_view id, text;
    bool (*applies)(const Headers& packet);
};

inline constexpr std::array hardware_notes{
    HardwareNote{"df_clear", "the IPv4 Don't Fragment flag is clear, and RoCEv2 requires it",
                 [](const Headers& packet) { return packet.may_fragment(); }},
    HardwareNote{"missing_pad", "the payload is not padded to a multiple of 4 bytes",
                 [](const Headers& packet) { return (packet.payload_size + packet.pad()) % 4 != 0; }},
    HardwareNote{
        "ud_beyond_mtu",
        "a UD payload is over 1024 bytes, the RoCE MTU of a 1500-byte link; 2048 needs a link of 2144, 4096 "
        "one of 4192, and there is no larger",
        [](const Headers& packet) { return packet.op.transport == Transport::ud && packet.payload_size > 1024; }},
    HardwareNote{
        "bad_ip_checksum", "the IPv4 header checksum is wrong, and the ICRC does not cover it",
        [](const Headers& packet) { return !packet.ipv6 && wire::internet_checksum(packet.ip, wire::ipv4_size) != 0; }},
    HardwareNote{"udp_checksum_set", "the UDP checksum is not 0",
                 [](const Headers& packet) { return wire::load16(packet.bth - 2) != 0; }},
    HardwareNote{"other_udp_port", "the UDP port is not 4791",
                 [](const Headers& packet) { return packet.destination_port() != roce_udp_port; }},
};

}  // namespace rocerx::diagnose
