// How this layer reports: DPDK's statuses as exceptions, and lines for the log.
#pragma once

#include <rocerx/log.hpp>
#include <string_view>

namespace rocerx::dpdk {

/// Throws Error, as "port NAME: cannot ACTION: CAUSE", if `status` is a negative errno.
void check(int status, std::string_view port, std::string_view action);

/// Logs "port NAME: TEXT", if there is a log.
void tell(const Log& log, Severity severity, std::string_view port, std::string_view text);

}  // namespace rocerx::dpdk
