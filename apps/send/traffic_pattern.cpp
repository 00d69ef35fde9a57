#include "traffic_pattern.hpp"

#include "wire/bytes.hpp"

// ThreadSanitizer crashes in the resolver that picks a clone.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define WIDEST_VECTORS [[gnu::target_clones("avx512f", "default")]]
#else
#define WIDEST_VECTORS
#endif

namespace rocerx::send {
namespace {

/// The compiler splits it into whatever vectors the target has.
using Line = std::uint64_t __attribute__((vector_size(64)));

constexpr std::size_t words_per_line = 8, prefetch_distance = 4096;
constexpr Line line_steps = Line{0, 1, 2, 3, 4, 5, 6, 7} * Pattern::word_step;

// Both take a line or more. Their last line overlaps the one before it, which saves a loop over the rest.
WIDEST_VECTORS void fill_words(std::uint8_t* to, std::size_t words, std::uint64_t first, std::uint64_t key) {
    const std::size_t last = words - words_per_line;
    Line line = line_steps + first * Pattern::word_step;
    const Line last_line = (line + last * Pattern::word_step) ^ key;
    for (std::size_t at = 0; at < last; at += words_per_line, line += words_per_line * Pattern::word_step) {
        const Line keyed = line ^ key;
        std::memcpy(to + 8 * at, &keyed, sizeof keyed);
    }
    std::memcpy(to + 8 * last, &last_line, sizeof last_line);
}

WIDEST_VECTORS std::uint64_t compare_words(const std::uint8_t* from, std::size_t words, std::uint64_t key) {
    const std::size_t last = words - words_per_line;
    Line line = line_steps, seen, differences{};
    const Line last_line = (line + last * Pattern::word_step) ^ key;
    for (std::size_t at = 0; at < last; at += words_per_line, line += words_per_line * Pattern::word_step) {
        __builtin_prefetch(from + 8 * at + prefetch_distance);  // messages are checked in order, from main memory
        std::memcpy(&seen, from + 8 * at, sizeof seen);
        differences |= seen ^ line ^ key;
    }
    std::memcpy(&seen, from + 8 * last, sizeof seen);
    differences |= seen ^ last_line;
    std::uint64_t difference = 0;
    for (std::size_t i = 0; i < words_per_line; ++i) difference |= differences[i];
    return difference;
}

}  // namespace

void Pattern::fill(std::span<std::uint8_t> out, std::uint64_t offset) const noexcept {
    std::size_t at = 0;
    for (; (offset + at) % 8 && at < out.size(); ++at) out[at] = byte(offset + at);
    if (const std::size_t words = (out.size() - at) / 8; words >= words_per_line) {
        fill_words(&out[at], words, (offset + at) / 8, key_);
        at += 8 * words;
    }
    for (; at + 8 <= out.size(); at += 8) wire::store_le(&out[at], word((offset + at) / 8));
    for (; at < out.size(); ++at) out[at] = byte(offset + at);
}

bool Pattern::matches(std::span<const std::uint8_t> bytes) const noexcept {
    const std::size_t words = bytes.size() < sizeof(Line) ? 0 : bytes.size() / 8;
    std::uint64_t difference = words ? compare_words(bytes.data(), words, key_) : 0;
    for (std::size_t at = 8 * words; at < bytes.size(); ++at) difference |= bytes[at] ^ byte(at);
    return difference == 0;
}

}  // namespace rocerx::send
