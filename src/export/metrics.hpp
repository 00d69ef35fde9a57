// The counters over HTTP, for Prometheus. docs/metrics.md lists them.
#pragma once

#include <functional>
#include <memory>
#include <rocerx/counters.hpp>
#include <string>
#include <string_view>

namespace rocerx::exports {

/// Serves /metrics for as long as it lives.
class MetricsServer {
public:
    /// `address` is PORT (on loopback), IPV4:PORT or [IPV6]:PORT; port 0 takes a free one. `source` is called on the
    /// server's thread for each request. Throws ConfigError for a bad address, Error if it cannot be bound.
    MetricsServer(std::string_view address, std::function<Statistics()> source);
    ~MetricsServer();

    /// Such as "http://127.0.0.1:9464/metrics".
    std::string url() const;

private:
    class Implementation;
    std::unique_ptr<Implementation> implementation_;
};

}  // namespace rocerx::exports
