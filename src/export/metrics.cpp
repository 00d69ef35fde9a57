#include "export/metrics.hpp"

#include <fmt/core.h>
#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <charconv>
#include <rocerx/address.hpp>
#include <rocerx/error.hpp>

#include "export/congestion.hpp"

namespace rocerx::exports {
namespace {

using prometheus::MetricFamily;

MetricFamily family(std::string_view name, std::string_view help) {
    return {fmt::format("rocerx_{}_total", name), std::string{help}, prometheus::MetricType::Counter, {}};
}

void add(MetricFamily& to, std::uint64_t count, std::vector<prometheus::ClientMetric::Label> labels = {}) {
    auto& metric = to.metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = static_cast<double>(count);
}

template <class Counters>
MetricFamily labelled(std::string_view name, const CounterMember<Counters>& counter, const char* label,
                      const std::vector<Named<Counters>>& items) {
    auto all = family(name, counter.help);
    for (const auto& item : items) add(all, item.*counter.member, {{label, item.name}});
    return all;
}

std::vector<MetricFamily> families(const Statistics& statistics) {
    const Ledger& ledger = statistics.ledger;
    std::vector<MetricFamily> all;
    add(all.emplace_back(family("frames", "frames received")), ledger.frames);
    add(all.emplace_back(family("accepted", "frames whose payload was placed")), ledger.accepted);
    add(all.emplace_back(family("control", "frames such as ARP, CNPs and ACKs")), ledger.control);
    all.push_back(family("dropped", "frames dropped, each under one reason"));
    for (std::size_t i = 0; i < drop_info.size(); ++i)
        add(all.back(), ledger.dropped[i], {{"reason", std::string{drop_info[i].name}}});
    for (const auto& counter : stream_counter_info) {
        all.push_back(labelled(fmt::format("stream_{}", counter.name), counter, "stream", statistics.streams));
        if (const auto alias = connectx_name(counter); !alias.empty())
            all.push_back(labelled(alias, counter, "stream", statistics.streams));
    }
    for (const auto& counter : port_counter_info)
        all.push_back(labelled(fmt::format("port_{}", counter.name), counter, "port", statistics.ports));
    return all;
}

class Collector : public prometheus::Collectable {
public:
    explicit Collector(std::function<Statistics()> source) : source_{std::move(source)} {}
    std::vector<MetricFamily> Collect() const override { return families(source_()); }

private:
    std::function<Statistics()> source_;
};

struct Endpoint {
    std::string host;
    std::uint16_t port = 0;
};

/// The server takes lists and flags in its address, and listens everywhere if given no host, so only a checked
/// address and port reach it.
Endpoint parse_endpoint(std::string_view address) {
    const auto colon = address.rfind(':');
    std::string_view host = colon == address.npos || colon == 0 ? "127.0.0.1" : address.substr(0, colon);
    const auto digits = address.substr(colon + 1);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    if (bracketed) host = host.substr(1, host.size() - 2);
    const auto ip = IpAddress::parse(host == "localhost" ? "127.0.0.1" : host);
    std::uint16_t port = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), port);
    if (!ip || ip->is_v4() == bracketed || error != std::errc{} || end != digits.data() + digits.size())
        throw ConfigError{
            fmt::format("'{}' is not an address for metrics; write PORT (on loopback), IPV4:PORT or "
                        "[IPV6]:PORT",
                        address)};
    return {bracketed ? "[" + ip->to_string() + "]" : ip->to_string(), port};
}

}  // namespace

class MetricsServer::Implementation {
public:
    Implementation(const Endpoint& endpoint, std::function<Statistics()> source)
        : host_{endpoint.host},
          collector_{std::make_shared<Collector>(std::move(source))},
          // A client that says nothing holds a thread, and delays shutdown, until the timeout.
          exposer_{std::vector<std::string>{"listening_ports", fmt::format("{}:{}", host_, endpoint.port),
                                            "num_threads", "2", "request_timeout_ms", "2000"}} {
        exposer_.RegisterCollectable(collector_);
    }

    std::string url() const { return fmt::format("http://{}:{}/metrics", host_, exposer_.GetListeningPorts().at(0)); }

private:
    std::string host_;
    std::shared_ptr<Collector> collector_;
    prometheus::Exposer exposer_;
};

MetricsServer::MetricsServer(std::string_view address, std::function<Statistics()> source) {
    const Endpoint endpoint = parse_endpoint(address);
    try {
        implementation_ = std::make_unique<Implementation>(endpoint, std::move(source));
    } catch (const std::runtime_error&) {
        // The server's own message is about its internals, and it does not pass on errno.
        throw Error{
            fmt::format("cannot serve metrics on {}:{}: the port is in use or needs privileges, or the address "
                        "is not this host's",
                        endpoint.host, endpoint.port)};
    }
}

MetricsServer::~MetricsServer() = default;

std::string MetricsServer::url() const { return implementation_->url(); }

}  // namespace rocerx::exports
