// The subcommands of `rocerx`, and what they share.
#pragma once

#include <rocerx/log.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace CLI {
class App;
}

namespace rocerx::app {

/// What follows the subcommand's name, split at the first `--`. Without one, all options are the command's own.
struct Arguments {
    std::vector<std::string> eal;
    std::vector<std::string> own;
};

// Each returns its exit status. main() prints what they throw, and exits with 2 for a ConfigError and 1 otherwise.
int run_recv(const Arguments& arguments);
int run_send(const Arguments& arguments);
int run_demo(const Arguments& arguments);
int run_inspect(const Arguments& arguments);
int run_doctor(const Arguments& arguments);

/// Parses the command's own options. False if it printed the help instead; throws ConfigError for bad usage.
[[nodiscard]] bool parse_options(CLI::App& app, const Arguments& arguments);

/// A Log that writes a line to standard error. Any thread.
void log_to_stderr(Severity severity, std::string_view message);

/// From now on SIGINT and SIGTERM only set stop_requested(). One that comes a second or more after the first kills.
void catch_stop_signals();
bool stop_requested() noexcept;

}  // namespace rocerx::app
