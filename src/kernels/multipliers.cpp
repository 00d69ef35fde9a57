#include "kernels/multipliers.hpp"

namespace rocerx::kernels {
namespace {

/// A polynomial modulo P, with the coefficient of x^31 in bit 0.
using Residue = std::uint32_t;

constexpr Residue one = 0x80000000;
constexpr Residue x_to_32 = 0xedb88320;  // P without its leading term
constexpr Residue x_inverse = (x_to_32 << 1) | 1;

constexpr Residue times_x(Residue a) { return (a >> 1) ^ ((a & 1) != 0 ? x_to_32 : 0); }

constexpr Residue times(Residue a, Residue b) {
    Residue product = 0;
    for (; a != 0; a <<= 1, b = times_x(b)) {
        if ((a & one) != 0) product ^= b;
    }
    return product;
}

constexpr Residue x_to(int exponent) {
    Residue power = one;
    Residue square = exponent < 0 ? x_inverse : times_x(one);
    for (; exponent != 0; exponent /= 2, square = times(square, square)) {
        if (exponent % 2 != 0) power = times(power, square);
    }
    return power;
}

/// x^95 / P by long division: each step that overflows into x^32 is a term of the quotient.
constexpr std::uint64_t barrett_quotient() {
    std::uint64_t quotient = 0;
    Residue rest = x_to(31);
    for (int bit = 0; bit < 64; ++bit, rest = times_x(rest)) quotient |= std::uint64_t{rest & 1} << bit;
    return quotient;
}

// A reflected product of 64 and 32 bits has 95. Read as 96 bits it has gained a factor x, and as 128 bits x^33; the
// exponents make up for that.
constexpr Multipliers compute() {
    constexpr int line_bits = 8 * line_size;
    Multipliers all{.barrett = {barrett_quotient(), (std::uint64_t{x_to_32} << 1) | 1}};

    const Residue one_byte = x_to(8);
    for (int word = 0; word < line_bits / 64; ++word) {
        Residue power = x_to(32 - 64 * (word + 1) - 1);
        for (auto& row : all.finish) row[word] = power = times(power, one_byte);
    }
    const Residue one_line = x_to(line_bits);
    for (int word = 0; word < 2; ++word) {
        Residue power = x_to(64 * (1 - word) - 33 - line_bits);
        for (auto& row : all.advance) row[word] = power = times(power, one_line);
    }
    return all;
}

}  // namespace

constinit const Multipliers multipliers = compute();

}  // namespace rocerx::kernels
