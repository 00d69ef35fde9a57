// The command line of `rocerx recv`.
#pragma once

#include <chrono>
#include <optional>
#include <rocerx/receiver.hpp>

#include "commands.hpp"
#include "export/recorder.hpp"

namespace rocerx::app::recv {

struct Options {
    std::filesystem::path config;            ///< empty: only listen
    std::uint16_t udp_port = roce_udp_port;  ///< to listen on; 0: any
    ReceiverOptions receiver;
    exports::RecorderOptions recorder;  ///< its count also holds without a folder
    std::filesystem::path report;
    std::string metrics, kernel;
    std::optional<std::chrono::duration<double>> duration;
    bool fail_on_loss = false, dry_run = false, quiet = false;
};

/// Empty if the help was printed instead. Throws ConfigError.
std::optional<Options> parse(const Arguments& arguments);

}  // namespace rocerx::app::recv
