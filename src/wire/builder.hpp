// Headers to bytes: the one frame builder, shared by replies, the sender and the tests.
#pragma once

#include <span>

#include "wire/packet.hpp"

namespace rocerx::wire {

/// Everything below UDP. The two addresses are of one IP version.
struct Route {
    MacAddress source_mac{2, 0, 0, 0, 0, 1}, destination_mac{2, 0, 0, 0, 0, 2};
    std::uint16_t tag = 0;  ///< TCI; 0: untagged
    IpAddress source_ip, destination_ip;
    std::uint8_t traffic_class = 0;  ///< DSCP and ECN
    std::uint8_t hop_limit = 64;
    bool dont_fragment = true;
    std::uint16_t ip_id = 0;
};

/// UDP and the RoCE headers. The opcode decides which of the fields are sent.
struct Headers {
    std::uint16_t source_port = 0xc000, destination_port = roce_udp_port;
    std::uint8_t opcode = 0;
    bool migrated = true, ack_requested = false, becn = false;
    bool padded = true;  ///< some FPGA senders leave the pad out
    std::uint16_t pkey = 0xffff;
    std::uint32_t qpn = 0;
    Psn psn;
    std::uint32_t qkey = 0, source_qpn = 0;
    std::uint64_t address = 0;
    std::uint32_t rkey = 0, write_length = 0;
    std::uint8_t syndrome = 0;
    std::uint32_t msn = 0;
    std::uint32_t immediate = 0;
};

/// Writes the Ethernet header, with the route's tag if it has one. Returns its end.
std::uint8_t* write_link(std::uint8_t* out, const Route& route, std::uint16_t type) noexcept;

/// Writes the Ethernet and IP headers for `size` bytes of `protocol`. Returns their end.
std::uint8_t* write_ip(std::uint8_t* out, const Route& route, std::uint8_t protocol, std::size_t size) noexcept;

/// Writes a whole frame, ICRC included, and returns its size. `out` needs kernels::slack on either side.
/// A payload that already lies in its place is not copied.
std::size_t build(std::uint8_t* out, const Route& route, const Headers& headers, std::span<const std::uint8_t> payload,
                  const kernels::Kernel& kernel) noexcept;

}  // namespace rocerx::wire
