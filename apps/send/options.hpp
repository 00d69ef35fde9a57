// The command lines of `rocerx send` and `rocerx demo`.
#pragma once

#include <filesystem>
#include <optional>

#include "commands.hpp"
#include "traffic_source.hpp"

namespace rocerx::send {

struct SendOptions {
    std::filesystem::path config;
    std::vector<std::string> streams;  ///< empty: all
    TrafficOptions traffic;
    SourceOptions source;
    std::optional<double> gigabits_per_second;
    Time duration = Time::max();

    std::string device;
    std::filesystem::path pcap, vectors, fault_log;
    unsigned bus_bytes = 8;
    bool overwrite = false;

    bool to_files() const noexcept { return !pcap.empty() || !vectors.empty(); }
};

struct DemoOptions {
    std::uint64_t acquisitions = 10;
    std::optional<std::uint64_t> packets;  ///< instead of `acquisitions`
    double fault_rate = 2e-6;
    std::uint64_t seed = 1;
    bool no_icrc = false;
};

// Each is empty if it printed the help instead, and throws ConfigError for bad usage.
std::optional<SendOptions> parse_send_options(const app::Arguments& arguments);
std::optional<DemoOptions> parse_demo_options(const app::Arguments& arguments);

}  // namespace rocerx::send
