#include "recv/console.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "commands.hpp"

namespace rocerx::app::recv {
namespace {

bool can_redraw() {
    const char* type = std::getenv("TERM");
    return isatty(STDERR_FILENO) && type && std::string_view{type} != "dumb";
}

/// Less the row that the cursor rests on.
std::size_t free_rows() {
    winsize size{};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return (size.ws_row ? size.ws_row : 24) - 1;
}

}  // namespace

Console::Console(bool quiet) : quiet_{quiet}, terminal_{can_redraw()} {}

Log Console::log() {
    return [this](Severity severity, std::string_view message) {
        if (quiet_ && severity == Severity::info) return;
        const std::scoped_lock lock{mutex_};
        auto table = table_;
        replace_table({});
        log_to_stderr(severity, message);
        replace_table(std::move(table));
    };
}

void Console::show(const Sample& before, const Sample& now) {
    if (quiet_) return;
    const std::scoped_lock lock{mutex_};
    if (terminal_) return replace_table(status_table(before, now, free_rows()));
    std::fputs((status_line(before, now) + '\n').c_str(), stderr);
}

void Console::clear() {
    const std::scoped_lock lock{mutex_};
    replace_table({});
}

// Wrapping is off while a line is written, so that each takes one row and the cursor finds its way back.
void Console::replace_table(std::vector<std::string> table) {
    std::string text = table_.empty() ? "" : fmt::format("\r\033[{}A\033[J", table_.size());
    for (const auto& line : table) text += fmt::format("\033[?7l{}\033[?7h\n", line);
    std::fputs(text.c_str(), stderr);
    table_ = std::move(table);
}

}  // namespace rocerx::app::recv
