// Unaligned loads and stores in network byte order.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

namespace rocerx::wire {

static_assert(std::endian::native == std::endian::little);

template <class T>
T load_le(const std::uint8_t* at) noexcept {
    T value;
    std::memcpy(&value, at, sizeof value);
    return value;
}

template <class T>
void store_le(std::uint8_t* at, T value) noexcept {
    std::memcpy(at, &value, sizeof value);
}

inline std::uint16_t load16(const std::uint8_t* at) noexcept { return __builtin_bswap16(load_le<std::uint16_t>(at)); }
inline std::uint32_t load32(const std::uint8_t* at) noexcept { return __builtin_bswap32(load_le<std::uint32_t>(at)); }
inline std::uint64_t load64(const std::uint8_t* at) noexcept { return __builtin_bswap64(load_le<std::uint64_t>(at)); }
inline void store16(std::uint8_t* at, std::uint16_t value) noexcept { store_le(at, __builtin_bswap16(value)); }
inline void store32(std::uint8_t* at, std::uint32_t value) noexcept { store_le(at, __builtin_bswap32(value)); }
inline void store64(std::uint8_t* at, std::uint64_t value) noexcept { store_le(at, __builtin_bswap64(value)); }

/// The Internet checksum of an even or odd number of bytes, on top of a pseudo-header's `sum`.
inline std::uint16_t internet_checksum(const std::uint8_t* at, std::size_t size, std::uint32_t sum = 0) noexcept {
    for (std::size_t i = 0; i + 1 < size; i += 2) sum += load16(at + i);
    if (size % 2) sum += at[size - 1] << 8;
    while (sum >> 16) sum = (sum & 0xffff) + (sum >> 16);
    return ~sum;
}

}  // namespace rocerx::wire
