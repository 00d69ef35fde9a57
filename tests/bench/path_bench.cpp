// The whole way of a packet on one core, turn by turn with plain UD of the same size and with the baselines.
#include <fmt/core.h>

#include "bench/baselines.hpp"
#include "bench/harness.hpp"

namespace rocerx::bench {
namespace {

template <class Receive>
double time_rings(FrameRing& ring, Receive receive) {
    return usual_time([&] { return receive(ring.refill()); });
}

double take_turn(FrameRing& ring, Contender& contender) {
    return time_rings(ring, [&contender](auto frames) {
        contender.recycle();
        return seconds_for([&] { contender.receive(frames); });
    });
}

void against_baselines(benchmark::State& state, const Workload& workload) {
    FrameRing ring{workload}, plain_ring{{.size = workload.size, .cold = workload.cold}};
    Contender contender{workload, 0};
    Baselines baselines{arena(1, total_bytes), workload.size};
    Turns turns;
    for ([[maybe_unused]] auto iteration : state) {
        const double seconds = take_turn(ring, contender);
        state.SetIterationTime(seconds);
        turns.add("rocerx", seconds);
        const auto time = [&](const char* name, auto baseline) {
            turns.add(name,
                      time_rings(plain_ring, [&](auto frames) { return seconds_for([&] { baseline(frames); }); }));
        };
        time("copy", [&](auto frames) { baselines.copy(frames); });
        time("ceiling", [&](auto frames) { baselines.ceiling(frames); });
        time("library", [&](auto frames) {
            if (baselines.library(frames) != frames.size()) state.SkipWithError("the baseline dropped frames");
        });
        if (state.error_occurred()) return;
    }
    if (!contender.received_all()) return state.SkipWithError("frames were dropped");
    state.counters["Mpps"] = turns.mpps("rocerx");
    for (const std::string name : {"library", "copy", "ceiling"})
        state.counters["vs_" + name] = turns.ratio("rocerx", name);
}

void against_plain_ud(benchmark::State& state, const Workload& workload) {
    const Workload plain{.size = workload.size};
    FrameRing ring{workload}, plain_ring{plain};
    Contender contender{workload, 0}, reference{plain, 1};
    Turns turns;
    for ([[maybe_unused]] auto iteration : state) {
        const double seconds = take_turn(ring, contender);
        state.SetIterationTime(seconds);
        turns.add("rocerx", seconds);
        turns.add("ud", take_turn(plain_ring, reference));
    }
    if (!contender.received_all() || !reference.received_all()) return state.SkipWithError("frames were dropped");
    state.counters["Mpps"] = turns.mpps("rocerx");
    state.counters["vs_ud"] = turns.ratio("rocerx", "ud");
}

void add(const std::string& name, void (*run)(benchmark::State&, const Workload&), const Workload& workload) {
    const std::string full_name = "path/" + name + "/" + std::to_string(workload.size);
    benchmark::RegisterBenchmark(full_name.c_str(), run, workload)
        ->UseManualTime()
        ->Iterations(15)
        ->Unit(benchmark::kMicrosecond);
}

void add_transports() {
    for (const std::uint32_t size : {256, 1024, 4096})
        for (const auto& [name, transport] : {std::pair{std::string{"uc"}, Transport::uc}, {"rc", Transport::rc}})
            for (const unsigned packets : {1, 16}) {
                const std::string suffix = packets == 1 ? "" : "_16_packets";
                Workload workload{.size = size, .transport = transport, .packets_per_message = packets};
                add(fmt::format("{}_send{}", name, suffix), against_plain_ud, workload);
                workload.layout = Layout::region;
                add(fmt::format("{}_write{}", name, suffix), against_plain_ud, workload);
            }
}

void add_variants(std::uint32_t size) {
    const std::pair<const char*, Workload> variants[] = {
        {"arrival", {.placement = Placement::arrival}},
        {"immediate", {.placement = Placement::immediate}},
        {"counter", {.placement = Placement::counter}},
        {"packed", {.layout = Layout::packed}},
        {"ipv6", {.ipv6 = true}},
        {"vlan", {.vlan = true}},
        {"4_streams", {.streams = 4}},
        {"64_streams", {.streams = 64}},
        {"1024_streams", {.streams = 1024}},
        {"buffers_of_1_message", {.buffer_bytes = 1}},
        {"buffers_of_64_kB", {.buffer_bytes = 1 << 16}},
        {"buffers_of_1_GB", {.buffer_bytes = 1 << 30}},
        {"loss", {.faults = Faults::loss}},
        {"reordering", {.faults = Faults::reordering}},
        {"bad_icrc_flood", {.faults = Faults::bad_icrc}},
        {"wrong_qkey_flood", {.faults = Faults::wrong_qkey}},
    };
    for (auto [name, workload] : variants) {
        workload.size = size;
        add(name, against_plain_ud, workload);
    }
}

[[maybe_unused]] const bool registered = [] {
    for (const std::uint32_t size : {64, 128, 256, 333, 512, 777, 920, 1024, 1500, 2048, 3001, 4096})
        add("ud", against_baselines, {.size = size});
    for (const kernels::Kernel* kernel : kernels::available())
        add("kernel_" + std::string{kernel->name}, against_baselines, {.kernel = std::string{kernel->name}});
    for (const std::uint32_t size : {256, 920, 4096})
        add("cold_frames", against_baselines, {.size = size, .cold = true});
    add_transports();
    for (const std::uint32_t size : {200, 920, 4096}) add_variants(size);
    return true;
}();

}  // namespace
}  // namespace rocerx::bench
