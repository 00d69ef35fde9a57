#include "dpdk/telemetry.hpp"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "dpdk/compat.hpp"

namespace rocerx::dpdk {
namespace {

/// DPDK cannot take a command back and gives it no argument of ours, so the sources are the process's.
struct Sources {
    std::mutex mutex;
    std::vector<const std::function<Statistics()>*> list;
};

Sources& sources() {
    static auto* sources = new Sources;  // DPDK's threads outlive the statics
    return *sources;
}

Statistics gather() {
    const std::lock_guard lock{sources().mutex};
    Statistics all;
    for (const auto* source : sources().list) {
        const Statistics one = (*source)();
        all.ledger += one.ledger;
        all.streams.insert(all.streams.end(), one.streams.begin(), one.streams.end());
        all.ports.insert(all.ports.end(), one.ports.begin(), one.ports.end());
    }
    return all;
}

void add(rte_tel_data* dictionary, std::string_view name, std::uint64_t value) {
    compat::add_counter(dictionary, std::string{name}.c_str(), value);
}

int show_ledger(const char*, const char*, rte_tel_data* reply) {
    const Ledger ledger = gather().ledger;
    rte_tel_data* dropped = rte_tel_data_alloc();
    if (!dropped) return -ENOMEM;
    rte_tel_data_start_dict(dropped);
    for (std::size_t i = 0; i < drop_info.size(); ++i) add(dropped, drop_info[i].name, ledger.dropped[i]);
    rte_tel_data_start_dict(reply);
    add(reply, "frames", ledger.frames);
    add(reply, "accepted", ledger.accepted);
    add(reply, "control", ledger.control);
    return rte_tel_data_add_dict_container(reply, "dropped", dropped, 0);
}

/// A reply holds 16 KB, so a long list comes in pages: the parameter is the index of the first name.
template <auto list>
int show_names(const char*, const char* first, rte_tel_data* reply) {
    constexpr std::size_t page = 100;
    const auto entries = gather().*list;
    const std::size_t begin = std::min<std::size_t>(first ? std::strtoul(first, nullptr, 10) : 0, entries.size());
    rte_tel_data_start_array(reply, RTE_TEL_STRING_VAL);
    for (std::size_t i = begin; i < std::min(begin + page, entries.size()); ++i)
        rte_tel_data_add_array_string(reply, entries[i].name.c_str());
    return 0;
}

template <auto list, const auto& table>
int show_counters(const char*, const char* name, rte_tel_data* reply) {
    const Statistics statistics = gather();
    for (const auto& entry : statistics.*list) {
        if (!name || entry.name != name) continue;
        rte_tel_data_start_dict(reply);
        for (const auto& counter : table) add(reply, counter.name, entry.*counter.member);
        return 0;
    }
    return -EINVAL;
}

void register_commands() {
    rte_telemetry_register_cmd("/rocerx/ledger", show_ledger, "Every frame, counted once. No parameters");
    rte_telemetry_register_cmd("/rocerx/streams", show_names<&Statistics::streams>,
                               "Up to 100 stream names. Parameters: [index of the first]");
    rte_telemetry_register_cmd("/rocerx/stream", show_counters<&Statistics::streams, stream_counter_info>,
                               "A stream's counters. Parameters: name");
    rte_telemetry_register_cmd("/rocerx/ports", show_names<&Statistics::ports>, "The port names. No parameters");
    rte_telemetry_register_cmd("/rocerx/port", show_counters<&Statistics::ports, port_counter_info>,
                               "What a NIC lost. Parameters: name");
}

}  // namespace

Telemetry::Telemetry(std::function<Statistics()> source) : source_{std::move(source)} {
    static std::once_flag registered;
    std::call_once(registered, register_commands);
    const std::lock_guard lock{sources().mutex};
    sources().list.push_back(&source_);
}

Telemetry::~Telemetry() {
    const std::lock_guard lock{sources().mutex};
    std::erase(sources().list, &source_);
}

}  // namespace rocerx::dpdk
