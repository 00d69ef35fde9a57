#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <new>
#include <rocerx/error.hpp>
#include <span>

#include "commands.hpp"

namespace rocerx::app {
namespace {

constexpr int failure_status = 1, usage_status = 2;

struct Command {
    std::string_view name, summary;
    int (*run)(const Arguments&);
    bool takes_eal_options;
};

const std::vector<Command> commands{
    {"recv", "Receive streams from ports or from a capture, and record them", run_recv, true},
    {"send", "Send a pipeline's streams to a port or a file, as an FPGA would", run_send, true},
    {"demo", "Receive the reference workload through a virtual port, and verify every byte", run_demo, false},
    {"inspect", "Say what is in a capture, and why its frames would be dropped", run_inspect, false},
    {"doctor", "Check this host against a pipeline", run_doctor, false},
};

void print_usage(std::FILE* to) {
    fmt::print(to,
               "rocerx receives RoCEv2 streams in software, on DPDK.\n\n"
               "Usage: rocerx COMMAND [EAL options --] [options]\n"
               "       rocerx COMMAND --help\n"
               "       rocerx --version\n\n"
               "Commands:\n");
    for (const auto& command : commands) fmt::print(to, "  {:<9}{}\n", command.name, command.summary);
    fmt::print(to, "\nExit status: 0 for a run that ended in order, 2 for bad usage or configuration, 1 otherwise.\n");
}

Arguments split(const Command& command, std::span<const std::string> words) {
    const auto mark = command.takes_eal_options ? std::ranges::find(words, "--") : words.end();
    if (mark == words.end()) return {.own = {words.begin(), words.end()}};
    return {.eal = {words.begin(), mark}, .own = {mark + 1, words.end()}};
}

int dispatch(std::span<const std::string> words) {
    if (words.empty()) {
        print_usage(stderr);
        return usage_status;
    }
    const std::string& name = words.front();
    if (name == "help" && words.size() > 1) return dispatch(std::vector<std::string>{words[1], "--help"});
    if (name == "help" || name == "--help" || name == "-h") {
        print_usage(stdout);
        return 0;
    }
    if (name == "--version") {
        fmt::print("rocerx {}\n", ROCERX_VERSION);
        return 0;
    }
    const auto command = std::ranges::find(commands, name, &Command::name);
    if (command == commands.end()) throw ConfigError{fmt::format("unknown command '{}' (--help lists them)", name)};
    return command->run(split(*command, words.subspan(1)));
}

}  // namespace
}  // namespace rocerx::app

int main(int argc, char** argv) {
    using namespace rocerx;
    try {
        return app::dispatch(std::vector<std::string>{argv + 1, argv + argc});
    } catch (const ConfigError& error) {
        app::log_to_stderr(Severity::error, error.what());
        return app::usage_status;
    } catch (const std::bad_alloc&) {
        app::log_to_stderr(Severity::error, "out of memory");
    } catch (const std::exception& error) {
        app::log_to_stderr(Severity::error, error.what());
    }
    return app::failure_status;
}
