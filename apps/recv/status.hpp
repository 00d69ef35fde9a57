// Counters as text for people.
#pragma once

#include <chrono>
#include <rocerx/counters.hpp>
#include <string>
#include <vector>

namespace rocerx::app::recv {

struct Sample {
    std::chrono::duration<double> elapsed{};
    Statistics statistics;
};

/// One line, with the rates since `before`.
std::string status_line(const Sample& before, const Sample& now);

/// The same with a row for each stream, in at most `height` lines.
std::vector<std::string> status_table(const Sample& before, const Sample& now, std::size_t height);

/// Lines for the end of a run: the ledger, every counter that is not zero, and what each means.
std::string summary(const Sample& last);

}  // namespace rocerx::app::recv
