// The numbers of the pcapng format that its reader and its writer share.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rocerx::capture::pcapng {

inline constexpr std::uint32_t section_block = 0x0a0d0d0a, interface_block = 1, old_packet_block = 2;
inline constexpr std::uint32_t simple_packet_block = 3, packet_block = 6;
inline constexpr std::uint32_t byte_order_mark = 0x1a2b3c4d;
inline constexpr std::uint16_t comment_option = 1, resolution_option = 9, offset_option = 14;
inline constexpr std::size_t block_overhead = 12;  ///< the type, and the length on either side of the body

constexpr std::size_t padded(std::size_t size) { return (size + 3) & ~std::size_t{3}; }

}  // namespace rocerx::capture::pcapng
