#include "dpdk/messages.hpp"

#include <fmt/core.h>
#include <rte_errno.h>

#include <cerrno>
#include <rocerx/error.hpp>

namespace rocerx::dpdk {

void check(int status, std::string_view port, std::string_view action) {
    if (status >= 0) return;
    const bool forbidden = status == -EACCES || status == -EPERM;
    throw Error{fmt::format("port {}: cannot {}: {}{}", port, action, rte_strerror(-status),
                            forbidden ? " (it may need root, or CAP_NET_ADMIN and CAP_NET_RAW)" : "")};
}

void tell(const Log& log, Severity severity, std::string_view port, std::string_view text) {
    if (log) log(severity, fmt::format("port {}: {}", port, text));
}

}  // namespace rocerx::dpdk
