// The files that a run writes beside its recording.
#pragma once

#include <filesystem>
#include <rocerx/counters.hpp>

#include "recv/options.hpp"

namespace rocerx::app::recv {

/// Fails now rather than after the run: throws ConfigError if one file is named for two purposes, and Error if the
/// report cannot be written.
void check_files(const Options& options);

/// Renames an earlier capture, drops.pcapng, to the first free of drops.1.pcapng, drops.2.pcapng and so on.
void set_aside(const std::filesystem::path& file, const Log& log);

/// Throws Error.
void write_report(const std::filesystem::path& file, const Statistics& statistics);

}  // namespace rocerx::app::recv
