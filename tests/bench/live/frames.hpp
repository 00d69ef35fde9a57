// The reference workload's frames, as config/radar.yaml expects them.
#pragma once

#include <array>

#include "wire/builder.hpp"

namespace rocerx::bench {

inline constexpr std::uint32_t payload_size = 920, reference_messages = 304128, qpn = 2, qkey = 0x11111111;

/// Writes a single-packet SEND, which under RC asks for an ACK. Returns its size.
inline std::uint32_t build_send(std::uint8_t* out, Transport transport, std::uint64_t psn) {
    static const wire::Route route{.source_ip = *IpAddress::parse("192.0.2.1"),
                                   .destination_ip = *IpAddress::parse("192.0.2.2")};
    static const kernels::Kernel& kernel = kernels::choose();
    static const std::array<std::uint8_t, payload_size> payload{1, 2, 3};
    const wire::Headers headers{.opcode = wire::data_opcode(transport, wire::Operation::send, true, true, false),
                                .ack_requested = transport == Transport::rc,
                                .qpn = qpn,
                                .psn = wire::Psn{psn},
                                .qkey = qkey};
    return wire::build(out, route, headers, payload, kernel);
}

}  // namespace rocerx::bench
