#include "pipeline/sorter.hpp"

#include <bit>

namespace rocerx::pipeline {

std::span<const wire::Frame> Sorter::sort_now(std::span<const wire::Frame> burst, Stream& stream) noexcept {
    stream.catch_up();
    const auto [memo, placer] = stream.order_of_messages();
    if (!placer) return burst;

    std::array<std::uint64_t, range / 64> present{};
    std::size_t count = 0;
    for (std::int64_t head = 0; count < burst.size() && memo.matches(burst[count]); ++count) {
        const auto ahead = placer->free_slot_ahead(memo.packet(burst[count]), head);
        const std::uint64_t at = ahead.value_or(range) + behind;
        if (at >= range || present[at / 64] >> at % 64 & 1) break;
        present[at / 64] |= std::uint64_t{1} << at % 64;
        indices_[at] = count;
        head = std::max(head, *ahead + 1);
    }

    std::size_t next = 0, moved = 0;
    for (std::size_t word = 0; next < count; ++word) {
        for (std::uint64_t bits = present[word]; bits; bits &= bits - 1, ++next) {
            const std::size_t index = indices_[64 * word + std::countr_zero(bits)];
            sorted_[next] = burst[index];
            moved += index != next;
        }
    }
    moved_ = moved;
    std::copy(burst.begin() + count, burst.end(), sorted_.begin() + count);
    return {sorted_.data(), burst.size()};
}

}  // namespace rocerx::pipeline
