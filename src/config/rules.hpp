// The rules that span several keys.
#pragma once

#include <rocerx/config.hpp>

#include "config/document.hpp"
#include "config/memory_limit.hpp"

namespace rocerx::config {

/// Throws Fault, at the line in `root` of the key to change. `config` has passed read_keys().
void check_rules(const Config& config, const Node& root, const MemoryLimit& memory);

}  // namespace rocerx::config
