#include "placement/presence.hpp"

#include <algorithm>
#include <bit>

namespace rocerx::placement {
namespace {

std::uint64_t end_of(const Hole& hole) { return hole.first + hole.count; }

/// Lengthens the last hole if `range` continues it.
bool merge(std::vector<Hole>& holes, Range range, HoleCause cause) {
    if (holes.empty() || holes.back().cause != cause || end_of(holes.back()) != range.begin) return false;
    holes.back().count += range.end - range.begin;
    return true;
}

void append(std::vector<Hole>& holes, Range range, HoleCause cause) {
    if (range.begin < range.end && !merge(holes, range, cause))
        holes.push_back({range.begin, range.end - range.begin, cause});
}

template <class Ranges>
auto first_ending_after(Ranges& ranges, std::uint64_t position) {
    return std::partition_point(ranges.begin(), ranges.end(), [&](Range range) { return range.end <= position; });
}

}  // namespace

void SlotSet::insert(Range range) noexcept {
    for (std::uint64_t at = range.begin; at < range.end; at = (at | 63) + 1)
        words_[at / 64] |= ~std::uint64_t{0} >> (64 - std::min<std::uint64_t>(range.end - at, 64)) << at % 64;
}

void SlotSet::clear() noexcept { std::fill(words_.begin(), words_.end(), 0); }

std::uint64_t SlotSet::find(std::uint64_t from, bool present) const noexcept {
    for (; from < slots_; from = (from | 63) + 1) {
        const std::uint64_t word = (present ? words_[from / 64] : ~words_[from / 64]) >> from % 64;
        if (word) return std::min(slots_, from + std::countr_zero(word));
    }
    return slots_;
}

Range SlotSet::next_gap(std::uint64_t from) const noexcept {
    const std::uint64_t begin = find(from, false);
    return {begin, find(begin, true)};
}

bool RangeSet::overlaps(Range range) const noexcept {
    return range.begin < end() && first_ending_after(ranges_, range.begin)->begin < range.end;
}

void RangeSet::insert(Range range) noexcept {
    const auto next = range.begin >= end() ? ranges_.end() : first_ending_after(ranges_, range.begin);
    const bool joins_previous = next != ranges_.begin() && next[-1].end == range.begin;
    const bool joins_next = next != ranges_.end() && next->begin == range.end;
    if (joins_previous) {
        next[-1].end = joins_next ? next->end : range.end;
        if (joins_next) ranges_.erase(next);
    } else if (joins_next) {
        next->begin = range.begin;
    } else {
        ranges_.insert(next, range);
    }
}

void HoleNotes::add(Range range, HoleCause cause) noexcept {
    if (!merge(notes_, range, cause) && notes_.size() < notes_.capacity()) append(notes_, range, cause);
}

void HoleNotes::hand_over(Range range, HoleNotes& other) noexcept {
    for (const Hole& note : notes_) {
        const std::uint64_t begin = std::max(note.first, range.begin), end = std::min(end_of(note), range.end);
        if (begin < end) other.add({begin - range.begin, end - range.begin}, note.cause);
    }
    std::erase_if(notes_, [&](const Hole& note) { return end_of(note) <= range.end; });
}

// Descending, so that explain() can take them off the back.
void HoleNotes::sort() {
    std::sort(notes_.begin(), notes_.end(), [](const Hole& a, const Hole& b) { return a.first > b.first; });
}

void HoleNotes::explain(Range gap, std::vector<Hole>& holes) {
    for (; !notes_.empty() && notes_.back().first < gap.end; notes_.pop_back()) {
        const Hole note = notes_.back();
        const std::uint64_t begin = std::max(note.first, gap.begin), end = std::clamp(end_of(note), begin, gap.end);
        append(holes, {gap.begin, begin}, HoleCause::never_arrived);
        append(holes, {begin, end}, note.cause);
        gap.begin = end;
        if (end_of(note) > gap.end) break;
    }
    append(holes, gap, HoleCause::never_arrived);
}

}  // namespace rocerx::placement
