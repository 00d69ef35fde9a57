// A cache line's worth of bytes in the vector registers of one instruction set.
//
// `Isa` has internal linkage, and so has all that is instantiated with it. Code built for an instruction set must
// call no other inline function or template: the linker could pick that copy for CPUs that cannot run it.
#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

#include "kernels/variants.hpp"

namespace rocerx::kernels {

/// A line of ones, then a line of zeros: a load from within it masks any number of leading bytes.
alignas(line_size) constexpr std::int64_t mask_window[2 * line_size / 8] = {-1, -1, -1, -1, -1, -1, -1, -1};

template <typename Isa>
class Line {
public:
    /// Where an address lies in its cache line.
    [[gnu::always_inline]] static std::size_t offset_of(const void* address) {
        return reinterpret_cast<std::uintptr_t>(address) % line_size;
    }

    [[gnu::always_inline]] static Line load(const void* from) {
        return make([&](std::size_t i) { return Isa::load(static_cast<const Vector*>(from) + i); });
    }

    /// The 16 bytes at `lane`, four times over.
    [[gnu::always_inline]] static Line repeat(const void* lane) {
        const Vector vector = Isa::repeat(_mm_load_si128(static_cast<const __m128i*>(lane)));
        return make([&](std::size_t) { return vector; });
    }

    /// Ones in the first `count` bytes, 0 to 64.
    [[gnu::always_inline]] static const std::uint8_t* mask_of_first(std::size_t count) {
        return reinterpret_cast<const std::uint8_t*>(mask_window) + line_size - count;
    }

    /// Copies bytes `begin` to `end` of a line with ordinary stores, and leaves its others alone.
    [[gnu::always_inline]] static void copy_part(std::uint8_t* to, const std::uint8_t* from, std::size_t begin,
                                                 std::size_t end) {
        if constexpr (requires { Isa::copy_part(to, from, begin, end); }) {
            Isa::copy_part(to, from, begin, end);
        } else {
            __builtin_memcpy(to + begin, from + begin, end - begin);
        }
    }

    /// `to` is aligned to a line.
    [[gnu::always_inline]] void store(void* to) const {
        each([&](std::size_t i) { static_cast<Vector*>(to)[i] = parts_[i]; });
    }

    /// Like store(), but past the cache, and without reading the line from memory first.
    [[gnu::always_inline]] void stream(void* to) const {
        each([&](std::size_t i) { Isa::stream(static_cast<Vector*>(to) + i, parts_[i]); });
    }

    [[gnu::always_inline]] Line operator^(const Line& other) const {
        return make([&](std::size_t i) { return parts_[i] ^ other.parts_[i]; });
    }
    [[gnu::always_inline]] Line operator|(const Line& other) const {
        return make([&](std::size_t i) { return parts_[i] | other.parts_[i]; });
    }
    [[gnu::always_inline]] Line operator&(const Line& other) const {
        return make([&](std::size_t i) { return parts_[i] & other.parts_[i]; });
    }

    /// In each 16-byte lane, the sum of the carry-less products of its two words with the other line's.
    [[gnu::always_inline]] Line operator*(const Line& other) const {
        return make([&](std::size_t i) {
            Vector loaded = other.parts_[i];
            asm("" : "+v"(loaded));  // g++ would load it once for each product
            return Isa::multiply(parts_[i], loaded);
        });
    }

    [[gnu::always_inline]] bool is_zero() const {
        Vector any{};
        each([&](std::size_t i) { any |= parts_[i]; });
        return Isa::is_zero(any);
    }

    [[gnu::always_inline]] __m128i sum_of_lanes() const {
        Vector sum{};
        each([&](std::size_t i) { sum ^= parts_[i]; });
        return Isa::sum_of_lanes(sum);
    }

private:
    using Vector = typename Isa::Vector;
    static constexpr std::size_t part_count = line_size / sizeof(Vector);

    template <typename Action>
    [[gnu::always_inline]] static void each(Action action) {
#pragma GCC unroll 4
        for (std::size_t i = 0; i < part_count; ++i) action(i);
    }

    template <typename Part>
    [[gnu::always_inline]] static Line make(Part part) {
        Line line;
        each([&](std::size_t i) { line.parts_[i] = part(i); });
        return line;
    }

    Vector parts_[part_count];
};

}  // namespace rocerx::kernels
