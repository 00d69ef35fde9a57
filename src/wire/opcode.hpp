// The one table of BTH opcodes: what each means and which headers follow.
#pragma once

#include <array>
#include <cstdint>
#include <rocerx/config.hpp>

namespace rocerx::wire {

inline constexpr unsigned bth_size = 12, deth_size = 8, reth_size = 16, aeth_size = 4, immediate_size = 4;
inline constexpr unsigned icrc_size = 4, cnp_padding = 16;
inline constexpr std::uint8_t ack_opcode = 0x11, cnp_opcode = 0x81;

enum class Operation : std::uint8_t { unknown, send, write, read, atomic, other_request, response, cnp };

struct alignas(8) OpcodeInfo {
    Operation operation = Operation::unknown;
    Transport transport = Transport::rc;
    bool first = true, last = true;  ///< of its message; both for an Only
    bool immediate = false;          ///< always the last extension header
    bool reth = false;
    std::uint8_t header_size = bth_size;  ///< BTH and extension headers

    constexpr bool is_data() const noexcept { return operation == Operation::send || operation == Operation::write; }
};

/// The opcode of one packet of a SEND or WRITE. Only a last packet can carry an immediate.
constexpr std::uint8_t data_opcode(Transport transport, Operation operation, bool first, bool last, bool immediate) {
    const int service = transport == Transport::ud ? 0x60 : transport == Transport::uc ? 0x20 : 0;
    const int position = last ? (first ? 4 : 2) + immediate : !first;
    return service + (operation == Operation::write ? 6 : 0) + position;
}

namespace detail {

using OpcodeTable = std::array<OpcodeInfo, 256>;

constexpr void add_data_opcodes(OpcodeTable& table, Transport transport, Operation operation) {
    const bool datagram = transport == Transport::ud;
    for (int bits = 0; bits < 8; ++bits) {
        const bool first = bits & 1, last = bits & 2, immediate = bits & 4;
        if ((immediate && !last) || (datagram && !(first && last))) continue;
        const bool reth = first && operation == Operation::write;
        const std::uint8_t size = bth_size + datagram * deth_size + reth * reth_size + immediate * immediate_size;
        table[data_opcode(transport, operation, first, last, immediate)] = {operation, transport, first, last,
                                                                            immediate, reth,      size};
    }
}

constexpr OpcodeTable make_opcode_table() {
    OpcodeTable table{};
    add_data_opcodes(table, Transport::ud, Operation::send);
    for (auto transport : {Transport::uc, Transport::rc})
        for (auto operation : {Operation::send, Operation::write}) add_data_opcodes(table, transport, operation);
    const auto add = [&](int opcode, Operation operation, unsigned extension, bool reth = false) {
        table[opcode] = {.operation = operation, .reth = reth, .header_size = std::uint8_t(bth_size + extension)};
    };
    add(0x0c, Operation::read, reth_size, true);
    for (int opcode : {0x0d, 0x0f, 0x10, 0x11}) add(opcode, Operation::response, aeth_size);
    add(0x0e, Operation::response, 0);
    add(0x12, Operation::response, aeth_size + 8);
    for (int opcode : {0x13, 0x14}) add(opcode, Operation::atomic, 28);
    for (int opcode : {0x16, 0x17}) add(opcode, Operation::other_request, 4);  // SEND with Invalidate
    add(0x1c, Operation::other_request, 4 + reth_size);                        // FLUSH
    add(0x1d, Operation::other_request, reth_size, true);                      // ATOMIC WRITE
    add(cnp_opcode, Operation::cnp, cnp_padding);
    return table;
}

}  // namespace detail

inline constexpr detail::OpcodeTable opcodes = detail::make_opcode_table();

/// AETH syndromes.
namespace syndrome {
inline constexpr std::uint8_t ack = 0x1f;  ///< with no credit information
inline constexpr std::uint8_t rnr = 0x20;  ///< plus the timer code
inline constexpr std::uint8_t sequence_error = 0x60, invalid_request = 0x61, access_error = 0x62;
}  // namespace syndrome

}  // namespace rocerx::wire
