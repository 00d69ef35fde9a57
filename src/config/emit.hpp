// A configuration back to YAML.
#pragma once

#include <rocerx/config.hpp>
#include <string>

namespace rocerx {

/// Text that parse_config() reads as `config`, if that is valid. Most keys at their defaults are left out.
std::string to_yaml(const Config& config);

}  // namespace rocerx
