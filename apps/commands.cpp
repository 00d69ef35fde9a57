#include "commands.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <rocerx/error.hpp>

namespace rocerx::app {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<Clock::time_point> first_signal{};

// Supervisors such as timeout(1) signal both a process and its group, so only a later signal shows impatience.
void on_stop_signal(int number) {
    const auto now = Clock::now();
    Clock::time_point first{};
    if (first_signal.compare_exchange_strong(first, now) || now - first < std::chrono::seconds{1}) return;
    std::signal(number, SIG_DFL);
    std::raise(number);
}

}  // namespace

bool parse_options(CLI::App& app, const Arguments& arguments) {
    try {
        app.parse(std::vector<std::string>{arguments.own.rbegin(), arguments.own.rend()});
        return true;
    } catch (const CLI::Success& help) {
        app.exit(help);
        return false;
    } catch (const CLI::ParseError& error) {
        throw ConfigError{fmt::format("{} (--help lists the options)", error.what())};
    }
}

void log_to_stderr(Severity severity, std::string_view message) {
    constexpr std::string_view labels[] = {"", "warning: ", "error: "};
    std::fputs(fmt::format("rocerx: {}{}\n", labels[static_cast<int>(severity)], message).c_str(), stderr);
}

void catch_stop_signals() {
    std::signal(SIGINT, on_stop_signal);
    std::signal(SIGTERM, on_stop_signal);
}

bool stop_requested() noexcept { return first_signal.load(std::memory_order_relaxed) != Clock::time_point{}; }

}  // namespace rocerx::app
