#pragma once

#include <string>

#include "wire/frame.hpp"

namespace rocerx::diagnose {

/// A table of the frame's fields, with their offsets, bytes and values, as far as it goes and makes sense.
std::string field_view(const wire::Frame& frame);

}  // namespace rocerx::diagnose
