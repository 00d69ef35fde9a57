// When each stream next wants to be looked at. Streams that have fallen silent cost nothing.
#pragma once

#include <algorithm>
#include <rocerx/buffer.hpp>
#include <vector>

namespace rocerx::pipeline {

class Stream;

class Timers {
public:
    explicit Timers(std::size_t streams) { heap_.reserve(streams); }

    /// At most once for each stream, until take_due() returns it.
    void arm(Stream& stream, Time when) noexcept {
        heap_.push_back({when, &stream});
        std::push_heap(heap_.begin(), heap_.end(), later);
    }

    bool is_due(Time now) const noexcept { return !heap_.empty() && heap_.front().when <= now; }

    Stream& take_due() noexcept {
        std::pop_heap(heap_.begin(), heap_.end(), later);
        Stream& stream = *heap_.back().stream;
        heap_.pop_back();
        return stream;
    }

private:
    struct Entry {
        Time when;
        Stream* stream;
    };
    static bool later(const Entry& a, const Entry& b) noexcept { return a.when > b.when; }

    std::vector<Entry> heap_;
};

}  // namespace rocerx::pipeline
