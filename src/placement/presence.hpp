// Records of what a buffer holds and why the rest is absent. Each has its full size from the start.
#pragma once

#include <cstdint>
#include <rocerx/buffer.hpp>
#include <span>
#include <vector>

namespace rocerx::placement {

struct Range {
    std::uint64_t begin, end;
};

/// An empty list whose pages are already touched, so that an lcore can fill it without a fault.
template <class T>
std::vector<T> resident_list(std::size_t capacity) {
    std::vector<T> list(capacity);
    list.clear();
    return list;
}

/// A bit for each slot.
class SlotSet {
public:
    explicit SlotSet(std::uint64_t slots) : words_((slots + 63) / 64), slots_{slots} {}

    bool contains(std::uint64_t slot) const noexcept { return words_[slot / 64] >> slot % 64 & 1; }
    void insert(std::uint64_t slot) noexcept { words_[slot / 64] |= std::uint64_t{1} << slot % 64; }
    void insert(Range range) noexcept;
    const std::uint64_t* words() const noexcept { return words_.data(); }
    void clear() noexcept;
    /// The first run of absent slots at or after `from`; empty if there is none.
    Range next_gap(std::uint64_t from) const noexcept;

private:
    std::uint64_t find(std::uint64_t from, bool present) const noexcept;

    std::vector<std::uint64_t> words_;
    std::uint64_t slots_;
};

/// Disjoint byte ranges, in order.
class RangeSet {
public:
    explicit RangeSet(std::size_t capacity) : ranges_{resident_list<Range>(capacity)} {}

    bool full() const noexcept { return ranges_.size() == ranges_.capacity(); }
    /// The end of the highest range.
    std::uint64_t end() const noexcept { return ranges_.empty() ? 0 : ranges_.back().end; }
    bool overlaps(Range range) const noexcept;
    /// `range` overlaps nothing, and the set is not full.
    void insert(Range range) noexcept;
    /// Lengthens the highest range.
    void extend(std::uint64_t bytes) noexcept { ranges_.back().end += bytes; }
    void clear() noexcept { ranges_.clear(); }
    std::span<const Range> all() const noexcept { return ranges_; }

private:
    std::vector<Range> ranges_;
};

/// Known causes of absence, in slots or bytes. Those that do not fit are forgotten, and read as `never_arrived`.
class HoleNotes {
public:
    explicit HoleNotes(std::size_t capacity) : notes_{resident_list<Hole>(capacity)} {}

    void add(Range range, HoleCause cause) noexcept;
    /// Gives `other` the notes within `range`, counted from its beginning, and keeps only those beyond it.
    void hand_over(Range range, HoleNotes& other) noexcept;
    void clear() noexcept { notes_.clear(); }

    void sort();
    /// Appends `gap` to `holes`, split by cause. Call sort() first, and give the gaps in order.
    void explain(Range gap, std::vector<Hole>& holes);

private:
    std::vector<Hole> notes_;
};

}  // namespace rocerx::placement
