// The standard error of a run: log lines, and below them the status.
#pragma once

#include <mutex>
#include <rocerx/log.hpp>
#include <string>
#include <vector>

#include "recv/status.hpp"

namespace rocerx::app::recv {

/// On a terminal the status is a table that is redrawn in place; elsewhere each is a line. Any thread.
class Console {
public:
    /// `quiet` leaves only warnings and errors.
    explicit Console(bool quiet);

    Log log();
    void show(const Sample& before, const Sample& now);
    /// Takes the table off the screen.
    void clear();

private:
    void replace_table(std::vector<std::string> table);

    const bool quiet_, terminal_;
    std::mutex mutex_;
    std::vector<std::string> table_;
};

}  // namespace rocerx::app::recv
