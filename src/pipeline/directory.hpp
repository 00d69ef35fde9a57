// Finds a stream by its QPN.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace rocerx::pipeline {

class Stream;

class Directory {
public:
    struct Entry {
        std::uint32_t qpn = unused;
        unsigned owner = 0;        ///< of a foreign stream
        Stream* stream = nullptr;  ///< null: foreign
    };

    explicit Directory(std::size_t streams)
        : shift_(32 - std::bit_width(4 * streams + 1)), entries_(std::size_t{1} << (32 - shift_)) {}

    void add(Entry entry) { entries_[index_of(entry.qpn)] = entry; }

    /// Null for an unknown QPN.
    const Entry* find(std::uint32_t qpn) const noexcept {
        const Entry& entry = entries_[index_of(qpn)];
        return entry.qpn == qpn ? &entry : nullptr;
    }

private:
    static constexpr std::uint32_t unused = ~0U;

    std::size_t index_of(std::uint32_t qpn) const noexcept {
        std::size_t index = qpn * 0x9e3779b1U >> shift_;
        while (entries_[index].qpn != qpn && entries_[index].qpn != unused)
            [[unlikely]] index = (index + 1) & (entries_.size() - 1);
        return index;
    }

    unsigned shift_;
    std::vector<Entry> entries_;
};

}  // namespace rocerx::pipeline
