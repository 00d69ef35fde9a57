// What is wrong with a frame that wire::parse() refused.
#pragma once

#include <span>

#include "diagnose/fault.hpp"
#include "wire/frame.hpp"

namespace rocerx::diagnose {

Finding why_not_roce(const wire::Frame& frame, std::string_view expected_ports);
Finding why_truncated(const wire::Frame& frame);
Finding why_malformed(const wire::Frame& frame);

/// Whether the right ICRC follows where the UDP length says that the packet ends.
bool length_leaves_out_icrc(const wire::Frame& frame);
Finding length_without_icrc(const wire::Frame& frame);

}  // namespace rocerx::diagnose
