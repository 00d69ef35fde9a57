// Prints one line for each frame in the frames' order, though some lines come long after their turn.
#pragma once

#include <deque>
#include <map>
#include <string>

#include "capture/file.hpp"

namespace rocerx::app {

/// Writes to the standard output. Throws Error if that fails.
void print(std::string_view text);

/// What waits behind a missing line is kept in memory up to a bound, and beyond it in a temporary file.
class OrderedLines {
public:
    /// Once for each number from 1 on. `line` is not empty.
    void put(std::uint64_t number, std::string_view line);

private:
    static constexpr std::size_t max_waiting = 16384;

    /// A line that belongs within the file.
    struct Late {
        std::uint64_t offset;
        std::string line;
    };

    void pass_on(std::string_view line);
    void print_spool();

    std::uint64_t next_ = 1;
    std::deque<std::string> waiting_;  ///< from `next_` on; empty where the line is missing
    capture::File spool_;
    std::uint64_t spool_size_ = 0, missing_ = 0;
    std::map<std::uint64_t, Late> late_;
};

}  // namespace rocerx::app
