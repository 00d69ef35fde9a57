// The counters as JSON.
#pragma once

#include <rocerx/counters.hpp>
#include <string>

namespace rocerx::exports {

/// The text of `--report`, ending in a newline: `frames`, `accepted`, `control`, `dropped` (every reason),
/// `congestion`, `streams` and `ports` (name to counters).
std::string report_json(const Statistics& statistics);

}  // namespace rocerx::exports
