#include "traffic_pattern.hpp"

#include "wire/bytes.hpp"

namespace rocerx::send {
namespace {

using Pair = std::uint64_t __attribute__((vector_size(16)));

constexpr std::size_t line = 64, prefetch_distance = 2048;

/// Shows `visit` the offset and the words of every whole line in `size` bytes; returns how many bytes that was.
template <class Visit>
std::size_t for_each_line(std::uint64_t first_word, std::size_t size, Visit visit) noexcept {
    constexpr std::uint64_t step = Pattern::word_step;
    Pair a{first_word, first_word + step}, b = a + 2 * step, c = a + 4 * step, d = a + 6 * step;
    std::size_t at = 0;
    for (; at + line <= size; at += line) {
        visit(at, a, b, c, d);
        a += 8 * step, b += 8 * step, c += 8 * step, d += 8 * step;
    }
    return at;
}

}  // namespace

void Pattern::fill(std::span<std::uint8_t> out, std::uint64_t offset) const noexcept {
    for (; offset % 8 && !out.empty(); out = out.subspan(1)) out[0] = byte(offset++);
    std::uint8_t* to = out.data();
    std::size_t at = for_each_line(word(offset / 8), out.size(), [to](std::size_t at, Pair a, Pair b, Pair c, Pair d) {
        wire::store_le(to + at, a), wire::store_le(to + at + 16, b);
        wire::store_le(to + at + 32, c), wire::store_le(to + at + 48, d);
    });
    for (; at + 8 <= out.size(); at += 8) wire::store_le(to + at, word((offset + at) / 8));
    for (; at < out.size(); ++at) to[at] = byte(offset + at);
}

bool Pattern::matches(std::span<const std::uint8_t> bytes) const noexcept {
    const std::uint8_t* from = bytes.data();
    Pair differences{};
    std::size_t at = for_each_line(first_word_, bytes.size(), [&](std::size_t at, Pair a, Pair b, Pair c, Pair d) {
        __builtin_prefetch(from + at + prefetch_distance);  // messages are checked in order, from main memory
        differences |= (wire::load_le<Pair>(from + at) ^ a) | (wire::load_le<Pair>(from + at + 16) ^ b) |
                       (wire::load_le<Pair>(from + at + 32) ^ c) | (wire::load_le<Pair>(from + at + 48) ^ d);
    });
    std::uint64_t difference = differences[0] | differences[1];
    for (; at + 8 <= bytes.size(); at += 8) difference |= wire::load_le<std::uint64_t>(from + at) ^ word(at / 8);
    for (; at < bytes.size(); ++at) difference |= from[at] ^ byte(at);
    return difference == 0;
}

}  // namespace rocerx::send
