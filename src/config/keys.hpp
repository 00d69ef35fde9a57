// Between a document and a Config.
#pragma once

#include <rocerx/config.hpp>

#include "config/document.hpp"

namespace rocerx::config {

/// Checks each key on its own. Throws Fault.
Config read_keys(const Node& root);

/// The document that read_keys() turns into `config`.
Node show_keys(const Config& config);

/// How messages refer to an entry of `streams` or `ports`: "stream 'radar'".
std::string subject(std::string_view noun, const Node& entry);

}  // namespace rocerx::config
