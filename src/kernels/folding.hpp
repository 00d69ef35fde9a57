// The ICRC by carry-less multiplication and the copy by streaming stores, written once for every vector width.
//
// An `Isa` gives its Vector type and load, repeat, stream, is_zero, multiply and sum_of_lanes on it, and copy_part if
// it has a masked store. The rule on linkage in line.hpp holds here too.
#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

#include "kernels/line.hpp"
#include "kernels/multipliers.hpp"
#include "kernels/streak.hpp"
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

/// The ICRC. Each line is multiplied straight to the place of the last one, so no product waits for another.
template <typename Isa>
class Checksum {
public:
    /// For `size` bytes, `ip` bytes behind the start of a cache line. Loads are faster if they straddle no cache lines,
    /// so they begin a little earlier, unless the variant fields would then not all be in the first.
    [[gnu::always_inline]] static Cut cut(std::size_t ip, std::size_t size, bool ipv6) {
        const std::size_t lead = ipv6 ? 0 : ip & FirstLine::longest_lead;
        const std::size_t last = (lead + size - 1) & ~(line_size - 1), last_size = lead + size - last;
        return {ip - lead,
                last,
                first_lines[ipv6].keep + FirstLine::longest_lead - lead,
                Bytes::mask_of_first(last_size),
                multipliers.advance[last / line_size],
                multipliers.finish[last_size - 1]};
    }

    /// Does other work along the way. Of the lines between the first and the last, `early` gets the offsets below
    /// `until`; then comes `between`, and `late` gets the other offsets.
    template <typename Early, typename Between, typename Late>
    [[gnu::always_inline]] static std::uint32_t of(const std::uint8_t* origin, const Cut& cut, std::size_t until,
                                                   Early early, Between between, Late late) {
        const std::uint8_t* const lines = origin + cut.begin;
        const Bytes first = (Bytes::load(lines) & Bytes::load(cut.first_masks)) ^
                            Bytes::load(cut.first_masks + offsetof(FirstLine, flip));
        if (cut.last == 0) [[unlikely]]
            return between(), reduce(first & Bytes::load(cut.last_mask), cut);
        const std::uint64_t* advance = cut.advance;
        Bytes sum = first * Bytes::repeat(advance);
        std::size_t at = line_size;
        const auto fold = [&](std::size_t end, auto alongside) {
            for (; at < end; at += line_size) {
                alongside(at);
                sum = sum ^ (Bytes::repeat(advance -= 2) * Bytes::load(lines + at));
            }
        };
        fold(until, early);
        between();
        fold(cut.last, late);
        return reduce(sum ^ (Bytes::load(lines + at) & Bytes::load(cut.last_mask)), cut);
    }

private:
    using Bytes = Line<Isa>;

    [[gnu::always_inline]] static std::uint32_t reduce(const Bytes& last_line, const Cut& cut) {
        const __m128i wide = (last_line * Bytes::load(cut.finish)).sum_of_lanes();
        const __m128i barrett = _mm_load_si128(reinterpret_cast<const __m128i*>(multipliers.barrett));
        const __m128i quotient = _mm_clmulepi64_si128(wide, barrett, 0x00);
        return ~_mm_extract_epi32(wide ^ _mm_clmulepi64_si128(quotient, barrett, 0x10), 2);
    }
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
        const Bytes first = fresh ^ ((fresh ^ Bytes::load(carry.line)) & Bytes::load(Bytes::mask_of_first(held)));
        if (tail_ == 0) [[unlikely]] {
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

/// The functions of a Kernel that take one packet.
template <typename Isa>
class Folding {
public:
    /// Up to where the lines of such a copy are whole, wherever it begins, and there are lines to fold too.
    [[gnu::always_inline]] static std::size_t shared(const Cut& cut, std::size_t size) {
        const std::size_t whole = size & ~(line_size - 1), both = whole < cut.last ? whole : cut.last;
        return both > line_size ? both : line_size;
    }

    /// The ICRC and a copy that continues from `carry`, while as many bytes are prefetched from `later` on. Multiplies,
    /// stores and prefetches each wait for a different part of the CPU, so they overlap best line by line.
    [[gnu::always_inline]] static std::uint32_t one_pass(const std::uint8_t* origin, const Cut& cut, std::size_t shared,
                                                         std::uint8_t* to, const std::uint8_t* from, std::size_t size,
                                                         Carry& carry, const std::uint8_t* later) {
        const auto prefetch = [&](std::size_t at) { __builtin_prefetch(later + at); };
        prefetch(0);
        const Copy<Isa> copy{to, from, size, carry};
        const std::uint32_t icrc = Checksum<Isa>::of(
            origin, cut, shared, [&](std::size_t at) { copy.stream(at), prefetch(at); }, [&] { copy.finish(shared); },
            prefetch);
        prefetch(cut.last);
        prefetch(cut.last + line_size / 2);
        return icrc;
    }

    [[gnu::flatten]] static std::uint32_t icrc(Covered covered) {
        const auto nothing = [](auto...) {};
        return Checksum<Isa>::of(origin_of(covered), cut_of(covered), 0, nothing, nothing, nothing);
    }

    [[gnu::flatten]] static void copy(std::uint8_t* to, const std::uint8_t* from, std::size_t size, Carry& carry) {
        if (carry.end == to || restart(to, from, size, carry)) Copy<Isa>{to, from, size, carry}.finish(line_size);
    }

    [[gnu::flatten]] static std::uint32_t icrc_and_copy(Covered covered, std::uint8_t* to, const std::uint8_t* from,
                                                        std::size_t size, Carry& carry, const std::uint8_t* next) {
        if (carry.end != to) [[unlikely]]
            return after_jump(covered, to, from, size, carry, next);
        return contiguous(covered, to, from, size, carry, next);
    }

private:
    [[gnu::always_inline]] static const std::uint8_t* origin_of(Covered covered) {
        return covered.ip - Line<Isa>::offset_of(covered.ip);
    }
    [[gnu::always_inline]] static Cut cut_of(Covered covered) {
        return Checksum<Isa>::cut(Line<Isa>::offset_of(covered.ip), covered.size, covered.ipv6);
    }

    [[gnu::always_inline]] static std::uint32_t contiguous(Covered covered, std::uint8_t* to, const std::uint8_t* from,
                                                           std::size_t size, Carry& carry, const std::uint8_t* next) {
        const Cut cut = cut_of(covered);
        return one_pass(origin_of(covered), cut, shared(cut, size), to, from, size, carry, next);
    }

    // Out of line, so that a contiguous copy does not save and restore the registers that restart() needs.
    [[gnu::noinline, gnu::flatten]] static std::uint32_t after_jump(Covered covered, std::uint8_t* to,
                                                                    const std::uint8_t* from, std::size_t size,
                                                                    Carry& carry, const std::uint8_t* next) {
        if (!restart(to, from, size, carry)) return icrc(covered);
        return contiguous(covered, to, from, size, carry, next);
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
