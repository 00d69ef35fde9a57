// A pipeline for traffic as it stands.
#pragma once

#include <rocerx/config.hpp>
#include <string>
#include <vector>

#include "diagnose/flow_summary.hpp"

namespace rocerx::diagnose {

struct Inference {
    Config config;                   ///< with no streams if no data was seen
    std::vector<std::string> notes;  ///< what the traffic does not show, and what one pipeline cannot take of it
};

Inference infer_config(const FlowSummary& summary);

}  // namespace rocerx::diagnose
