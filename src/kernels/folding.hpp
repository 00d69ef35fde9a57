// The ICRC by carry-less multiplication and the copy by streaming stores, written once for every vector width.
//
// An `Isa` gives its Vector type and load, repeat, stream, is_zero, multiply and sum_of_lanes on it, and copy_part if
// it has a masked store. The rule on linkage in line.hpp holds here too.
#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

#include "kernels/kernel.hpp"
#include "kernels/line.hpp"
#include "kernels/multipliers.hpp"
#include "kernels/variants.hpp"

namespace rocerx::kernels {

/// How a packet's first line enters the ICRC, behind up to `longest_lead` bytes that do not count: as
/// `(bytes & keep) ^ flip`, which sets the variant fields and adds the seed.
struct FirstLine {
    static constexpr std::size_t longest_lead = 31;
    std::uint8_t keep[longest_lead + line_size], flip[longest_lead + line_size];
};

consteval FirstLine first_line_of(bool ipv6) {
    FirstLine line{};
    for (std::size_t i = 0; i < line_size; ++i) {
        const std::uint8_t ones = variant_fields[ipv6].ones[i];
        line.keep[FirstLine::longest_lead + i] = ~ones;
        line.flip[FirstLine::longest_lead + i] = ones ^ (i < sizeof icrc_seed ? icrc_seed >> 8 * i : 0);
    }
    return line;
}

constexpr FirstLine first_lines[] = {first_line_of(false), first_line_of(true)};

/// The ICRC of packets of one size. Each line is multiplied straight to the place of the last one, so no product waits
/// for another.
template <typename Isa>
class Checksum {
public:
    /// Loads are faster if they straddle no cache lines, so they begin a little before an `ip` at `ip_offset` in its
    /// line. IPv6's variant fields would then not all be in the first load.
    [[gnu::always_inline]] Checksum(std::size_t covered_size, bool ipv6, std::size_t ip_offset)
        : lead_{ipv6 ? 0 : ip_offset & FirstLine::longest_lead},
          last_{(lead_ + covered_size - 1) & ~(line_size - 1)},
          advance_{&multipliers.advance[last_ / line_size]},
          keep_{Bytes::load(first_lines[ipv6].keep + FirstLine::longest_lead - lead_)},
          flip_{Bytes::load(first_lines[ipv6].flip + FirstLine::longest_lead - lead_)},
          covered_part_{Bytes::first_bytes(lead_ + covered_size - last_)},
          finish_{Bytes::load(multipliers.finish[lead_ + covered_size - last_ - 1])} {}
    [[gnu::always_inline]] explicit Checksum(Covered covered)
        : Checksum{covered.size, covered.ipv6, Bytes::offset_of(covered.ip)} {}

    /// The offset of the last line, which may be partial.
    [[gnu::always_inline]] std::size_t last() const { return last_; }

    /// With the offset of each line between the first and the last, calls `early` below `until` and else `late`.
    template <typename Early, typename Late>
    [[gnu::always_inline]] std::uint32_t of(const std::uint8_t* ip, std::size_t until, Early early, Late late) const {
        const std::uint8_t* const lines = ip - lead_;
        Bytes sum = (Bytes::load(lines) & keep_) ^ flip_;
        if (last_ == 0) [[unlikely]]
            return reduce(sum & covered_part_);
        const auto* advance = advance_;
        sum = sum * Bytes::repeat(advance);
        std::size_t at = line_size;
        const auto fold = [&](std::size_t end, auto alongside) {
            for (; at < end; at += line_size) {
                alongside(at);
                sum = sum ^ (Bytes::repeat(--advance) * Bytes::load(lines + at));
            }
        };
        fold(until, early);
        fold(last_, late);
        return reduce(sum ^ (Bytes::load(lines + last_) & covered_part_));
    }

private:
    using Bytes = Line<Isa>;

    [[gnu::always_inline]] std::uint32_t reduce(const Bytes& last_line) const {
        const __m128i wide = (last_line * finish_).sum_of_lanes();
        const __m128i barrett = _mm_load_si128(reinterpret_cast<const __m128i*>(multipliers.barrett));
        const __m128i quotient = _mm_clmulepi64_si128(wide, barrett, 0x00);
        return ~_mm_extract_epi32(wide ^ _mm_clmulepi64_si128(quotient, barrett, 0x10), 2);
    }

    std::size_t lead_, last_;
    const std::uint64_t (*advance_)[2];
    Bytes keep_, flip_, covered_part_, finish_;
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

    /// Streams a whole line after the first.
    [[gnu::always_inline]] void stream(std::size_t at) const { Bytes::load(from_ + at).stream(to_ + at); }

    /// Streams the whole lines from there on.
    [[gnu::always_inline]] void finish(std::size_t at) const {
        for (; at < tail_; at += line_size) stream(at);
    }

private:
    using Bytes = Line<Isa>;

    std::uint8_t* to_;
    const std::uint8_t* from_;
    std::size_t tail_;
};

/// The ICRC and a copy that continues from `carry`, while as many bytes are prefetched from `later` on. Multiplies,
/// stores and prefetches each wait for a different part of the CPU, so they overlap best line by line.
template <typename Isa>
[[gnu::always_inline]] inline std::uint32_t one_pass(const Checksum<Isa>& checksum, const std::uint8_t* ip,
                                                     std::uint8_t* to, const std::uint8_t* from, std::size_t size,
                                                     Carry& carry, const std::uint8_t* later) {
    const auto prefetch = [&](std::size_t at) { __builtin_prefetch(later + at); };
    prefetch(0);
    const Copy<Isa> copy{to, from, size, carry};
    // So many lines are whole, wherever the copy begins.
    const std::size_t whole = size & ~(line_size - 1), shared = whole < checksum.last() ? whole : checksum.last();
    const std::uint32_t icrc = checksum.of(
        ip, shared, [&](std::size_t at) { copy.stream(at), prefetch(at); }, prefetch);
    copy.finish(shared > line_size ? shared : line_size);
    prefetch(checksum.last());
    prefetch(checksum.last() + 32);
    return icrc;
}

/// The functions of a Kernel that take one packet.
template <typename Isa>
class Folding {
public:
    [[gnu::flatten]] static std::uint32_t icrc(Covered covered) {
        const auto nothing = [](std::size_t) {};
        return Checksum<Isa>{covered}.of(covered.ip, 0, nothing, nothing);
    }

    [[gnu::flatten]] static void copy(std::uint8_t* to, const std::uint8_t* from, std::size_t size, Carry& carry) {
        if (carry.end == to || restart(to, from, size, carry)) Copy<Isa>{to, from, size, carry}.finish(line_size);
    }

    [[gnu::flatten]] static std::uint32_t icrc_and_copy(Covered covered, std::uint8_t* to, const std::uint8_t* from,
                                                        std::size_t size, Carry& carry, const std::uint8_t* next) {
        if (carry.end != to) [[unlikely]]
            return after_jump(covered, to, from, size, carry, next);
        return one_pass(Checksum<Isa>{covered}, covered.ip, to, from, size, carry, next);
    }

private:
    // Out of line, so that a contiguous copy does not save and restore the registers that restart() needs.
    [[gnu::noinline, gnu::flatten]] static std::uint32_t after_jump(Covered covered, std::uint8_t* to,
                                                                    const std::uint8_t* from, std::size_t size,
                                                                    Carry& carry, const std::uint8_t* next) {
        if (!restart(to, from, size, carry)) return icrc(covered);
        return one_pass(Checksum<Isa>{covered}, covered.ip, to, from, size, carry, next);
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
