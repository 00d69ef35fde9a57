#pragma once

#include <stdexcept>

namespace rocerx {

/// Anything that the library could not do. The message names the cause.
struct Error : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// A configuration or an argument that cannot be used. The message names the fix.
struct ConfigError : Error {
    using Error::Error;
};

}  // namespace rocerx
