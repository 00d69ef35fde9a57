// The powers of x, modulo the CRC-32 polynomial, that let carry-less multiplies compute a CRC.
//
// A CRC is linear: each 64-bit word of a message adds word * x^(bits after it + 32) mod P. Values are bit-reflected,
// as on the wire, and a multiplier fills the low half of its word.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/variants.hpp"

namespace rocerx::kernels {

struct Multipliers {
    /// [n - 1]: takes each word of a message's last line, which holds n bytes, to its 96-bit share of the CRC.
    alignas(line_size) std::uint64_t finish[line_size][line_size / 8];
    /// [n]: moves the two words of a 16-byte lane n lines towards the end of the message.
    alignas(line_size) std::uint64_t advance[max_covered / line_size + 2][2];
    /// x^95 / P and P, which reduce 96 bits to 32 (Barrett).
    alignas(16) std::uint64_t barrett[2];
};

[[gnu::visibility("hidden")]] extern const Multipliers multipliers;

}  // namespace rocerx::kernels
