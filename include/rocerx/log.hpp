#pragma once

#include <functional>
#include <string_view>

namespace rocerx {

enum class Severity { info, warning, error };

/// Takes the library's messages, one line each. Never called from a polling lcore.
using Log = std::function<void(Severity, std::string_view)>;

}  // namespace rocerx
