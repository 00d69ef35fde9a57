// The ICRC by carry-less multiplication and the copy by streaming stores, written once for every vector width.
//
// An `Isa` gives its Vector type and load, repeat, stream, multiply and sum_of_lanes on it, and copy_part if it has a
// masked store. The rule on linkage in line.hpp holds here too.
#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "kernels/kernel.hpp"
#include "kernels/line.hpp"
#include "kernels/multipliers.hpp"
#include "kernels/variants.hpp"

namespace rocerx::kernels {

/// An ICRC under way. Each line is multiplied straight to the place of the last one, so no product waits for another.
template <typename Isa>
class Checksum {
public:
    /// Takes the first line.
    [[gnu::always_inline]] explicit Checksum(Covered covered)
        : ip_{covered.ip},
          last_{(covered.size - 1) & ~(line_size - 1)},
          last_size_{covered.size - last_},
          advance_{&multipliers.advance[last_ / line_size]} {
        alignas(line_size) static constexpr std::uint32_t seed[line_size / 4] = {icrc_seed};
        sum_ = (Bytes::load(ip_) | Bytes::load(variant_fields[covered.ipv6].ones)) ^ Bytes::load(seed);
    }

    /// The offset of the last line, which may be partial.
    [[gnu::always_inline]] std::size_t last() const { return last_; }

    /// Takes the other lines, and calls `alongside` with the offset of each but the last.
    template <typename Action>
    [[gnu::always_inline]] std::uint32_t complete(Action alongside) {
        const Bytes covered_part = Bytes::first_bytes(last_size_);
        if (last_ == 0) [[unlikely]]
            return reduce(sum_ & covered_part);
        sum_ = sum_ * Bytes::repeat(advance_);
        for (std::size_t at = line_size; at != last_; at += line_size) {
            alongside(at);
            sum_ = sum_ ^ (Bytes::load(ip_ + at) * Bytes::repeat(--advance_));
        }
        return reduce(sum_ ^ (Bytes::load(ip_ + last_) & covered_part));
    }

private:
    using Bytes = Line<Isa>;

    [[gnu::always_inline]] std::uint32_t reduce(const Bytes& last_line) const {
        const __m128i wide = (last_line * Bytes::load(multipliers.finish[last_size_ - 1])).sum_of_lanes();
        const __m128i barrett = _mm_load_si128(reinterpret_cast<const __m128i*>(multipliers.barrett));
        const __m128i quotient = _mm_clmulepi64_si128(wide, barrett, 0x00);
        return ~_mm_extract_epi32(wide ^ _mm_clmulepi64_si128(quotient, barrett, 0x10), 2);
    }

    const std::uint8_t* ip_;
    std::size_t last_;
    std::size_t last_size_;
    const std::uint64_t (*advance_)[2];
    Bytes sum_;
};

/// A copy that continues from a Carry, under way. Offsets count from the start of the destination's first line.
template <typename Isa>
class Copy {
public:
    /// Completes the held line and streams it, if the copy gets that far; the Carry then holds the new tail.
    [[gnu::always_inline]] Copy(std::uint8_t* to, const std::uint8_t* from, std::size_t size, Carry& carry) {
        const std::size_t held = Bytes::offset_of(to);
        to_ = to - held;
        from_ = from - held;
        tail_ = (held + size) & ~(line_size - 1);

        const Bytes fresh = Bytes::load(from_);
        const Bytes first = fresh ^ ((fresh ^ Bytes::load(carry.line)) & Bytes::first_bytes(held));
        if (tail_ == 0) {
            first.store(carry.line);
        } else {
            first.stream(to_);
            Bytes::load(from_ + tail_).store(carry.line);
        }
        carry.end = to + size;
    }

    /// Streams the line at an offset of one line or more; false if that is past the last whole line.
    [[gnu::always_inline]] bool stream(std::size_t at) const {
        if (at >= tail_) return false;
        Bytes::load(from_ + at).stream(to_ + at);
        return true;
    }

private:
    using Bytes = Line<Isa>;

    std::uint8_t* to_;
    const std::uint8_t* from_;
    std::size_t tail_;
};

/// The functions of a Kernel.
template <typename Isa>
class Folding {
public:
    static consteval Kernel kernel(std::string_view name) { return {name, icrc, copy, icrc_and_copy}; }

private:
    static std::uint32_t icrc(Covered covered) {
        return Checksum<Isa>{covered}.complete([](std::size_t) {});
    }

    static void copy(std::uint8_t* to, const std::uint8_t* from, std::size_t size, Carry& carry) {
        if (carry.end != to && !restart(to, from, size, carry)) return;
        const Copy<Isa> lines{to, from, size, carry};
        for (std::size_t at = line_size; lines.stream(at);) at += line_size;
    }

    static std::uint32_t icrc_and_copy(Covered covered, std::uint8_t* to, const std::uint8_t* from, std::size_t size,
                                       Carry& carry, const std::uint8_t* next) {
        if (carry.end != to) [[unlikely]]
            return after_jump(covered, to, from, size, carry, next);
        return one_pass(covered, to, from, size, carry, next);
    }

    // Out of line, so that a contiguous copy does not save and restore the registers that restart() needs.
    [[gnu::noinline]] static std::uint32_t after_jump(Covered covered, std::uint8_t* to, const std::uint8_t* from,
                                                      std::size_t size, Carry& carry, const std::uint8_t* next) {
        return restart(to, from, size, carry) ? one_pass(covered, to, from, size, carry, next) : icrc(covered);
    }

    // Multiplies, stores and prefetches each wait for a different part of the CPU, so they overlap best line by line.
    [[gnu::always_inline]] static std::uint32_t one_pass(Covered covered, std::uint8_t* to, const std::uint8_t* from,
                                                         std::size_t size, Carry& carry, const std::uint8_t* next) {
        __builtin_prefetch(next);
        const Copy<Isa> lines{to, from, size, carry};
        Checksum<Isa> checksum{covered};
        const auto stream_and_prefetch = [&](std::size_t at) {
            lines.stream(at);
            __builtin_prefetch(next + at);
        };
        const std::uint32_t result = checksum.complete(stream_and_prefetch);
        // The bytes to copy are among the covered ones, so they fill no more lines than those touch.
        if (checksum.last() != 0) stream_and_prefetch(checksum.last());
        __builtin_prefetch(next + covered.size);
        return result;
    }

    /// Makes a copy continue from `carry`: writes out what that holds, and takes the copy's bytes up to its first
    /// line boundary, with ordinary stores since both lines are shared. False if the copy ends before that boundary.
    [[gnu::always_inline]] static bool restart(std::uint8_t*& to, const std::uint8_t*& from, std::size_t& size,
                                               Carry& carry) {
        // The next copy is likely to jump too, and a store that misses the cache holds up the streaming ones.
        if (Line<Isa>::offset_of(to + size) != 0) __builtin_prefetch(to + size, 1);
        if (const std::size_t held = Line<Isa>::offset_of(carry.end); held != 0) {
            Line<Isa>::copy_part(carry.end - held, carry.line, 0, held);
        }
        if (const std::size_t begin = Line<Isa>::offset_of(to); begin != 0) {
            const std::size_t head = line_size - begin;
            if (size < head) {
                Line<Isa>::copy_part(to - begin, from - begin, begin, begin + size);
                carry.end = nullptr;
                return false;
            }
            Line<Isa>::copy_part(to - begin, from - begin, begin, line_size);
            to += head;
            from += head;
            size -= head;
        }
        return true;
    }
};

}  // namespace rocerx::kernels
