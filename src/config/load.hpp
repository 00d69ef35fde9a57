// Loading for commands that map no buffers.
#pragma once

#include <rocerx/config.hpp>

namespace rocerx::config {

/// load_config() for a pipeline that may run on another host: its buffers need not fit this one's memory.
Config load_unsized(const std::filesystem::path& file);

}  // namespace rocerx::config
