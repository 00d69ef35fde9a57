#include "export/report.hpp"

#include <nlohmann/json.hpp>

#include "export/congestion.hpp"

namespace rocerx::exports {
namespace {

using Json = nlohmann::ordered_json;

template <class Counters>
Json by_name(const std::vector<Named<Counters>>& items, const auto& table) {
    Json all = Json::object();
    for (const auto& item : items) {
        Json& counters = all[item.name];
        for (const auto& counter : table) counters[std::string{counter.name}] = item.*counter.member;
    }
    return all;
}

}  // namespace

std::string report_json(const Statistics& statistics) {
    const Ledger& ledger = statistics.ledger;
    Json report{{"frames", ledger.frames}, {"accepted", ledger.accepted}, {"control", ledger.control}};
    for (std::size_t i = 0; i < drop_info.size(); ++i)
        report["dropped"][std::string{drop_info[i].name}] = ledger.dropped[i];
    for (const auto& counter : stream_counter_info) {
        if (connectx_name(counter).empty()) continue;
        std::uint64_t total = 0;
        for (const auto& stream : statistics.streams) total += stream.*counter.member;
        report["congestion"][std::string{counter.name}] = total;
    }
    report["streams"] = by_name(statistics.streams, stream_counter_info);
    report["ports"] = by_name(statistics.ports, port_counter_info);
    return report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace rocerx::exports
