// Two cores on two streams and on one, turn by turn with one core and with what two can write to memory.
#include <functional>
#include <thread>

#include "bench/baselines.hpp"
#include "bench/harness.hpp"
#include "pipeline/crew.hpp"

namespace rocerx::bench {
namespace {

/// A second thread that spins, as an lcore does.
class SecondCore {
public:
    /// Runs the two side by side.
    void together(const std::function<void()>& here, const std::function<void()>& there) {
        work_.store(&there);
        here();
        while (work_.load()) kernels::relax();
    }

private:
    std::atomic<const std::function<void()>*> work_{nullptr};
    std::jthread thread_{[this](const std::stop_token& stop) {
        for (; !stop.stop_requested(); kernels::relax())
            if (const auto* work = work_.load()) (*work)(), work_.store(nullptr);
    }};
};

/// One core's frames and receivers.
struct Side {
    Side(const Workload& workload, unsigned index)
        : ring{workload},
          baseline_ring{workload},
          contender{workload, index},
          baselines{arena(index + 2, total_bytes), workload.size} {}

    void prepare(FrameRing& source) {
        contender.recycle();
        frames = source.refill();
    }

    FrameRing ring, baseline_ring;
    Contender contender;
    Baselines baselines;
    std::span<const wire::Frame> frames;
};

double share_one_stream(SecondCore& second, pipeline::Crew& crew, FrameRing& ring, Contender& contender) {
    contender.recycle();
    const auto frames = ring.refill();
    std::atomic<bool> done = false;
    return seconds_for([&] {
        second.together([&] { contender.receive(frames), done = true; },
                        [&] {
                            while (!done)
                                if (!crew.help()) kernels::relax();
                        });
    });
}

void two_cores(benchmark::State& state) {
    const Workload workload{.size = std::uint32_t(state.range(0)), .cold = state.range(1) != 0};
    Side a{workload, 0}, b{workload, 1};
    pipeline::Crew crew{1};
    FrameRing shared_ring{workload};
    Contender shared{workload, 4, &crew};
    SecondCore second;
    const auto side_by_side = [&](FrameRing Side::*ring, auto receive) {
        return usual_time([&] {
            second.together([&] { a.prepare(a.*ring); }, [&] { b.prepare(b.*ring); });
            return seconds_for([&] { second.together([&] { receive(a); }, [&] { receive(b); }); }) / 2;
        });
    };
    Turns turns;
    for ([[maybe_unused]] auto iteration : state) {
        turns.add("one", usual_time([&] {
                      a.prepare(a.ring);
                      return seconds_for([&] { a.contender.receive(a.frames); });
                  }));
        turns.add("two_streams", side_by_side(&Side::ring, [](Side& side) { side.contender.receive(side.frames); }));
        turns.add("ceiling",
                  side_by_side(&Side::baseline_ring, [](Side& side) { side.baselines.ceiling(side.frames); }));
        const double seconds = usual_time([&] { return share_one_stream(second, crew, shared_ring, shared); });
        turns.add("one_stream", seconds);
        state.SetIterationTime(seconds);
    }
    if (!a.contender.received_all() || !b.contender.received_all() || !shared.received_all())
        return state.SkipWithError("frames were dropped");
    state.counters["ceiling_Mpps"] = turns.mpps("ceiling");
    for (const std::string name : {"one_stream", "two_streams"}) {
        state.counters[name + "_Mpps"] = turns.mpps(name);
        state.counters[name + "_vs_one"] = turns.ratio(name, "one");
        state.counters[name + "_vs_ceiling"] = turns.ratio(name, "ceiling");
    }
}

BENCHMARK(two_cores)
    ->ArgsProduct({{920, 4096}, {0, 1}})
    ->ArgNames({"", "cold"})
    ->UseManualTime()
    ->Iterations(15)
    ->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace rocerx::bench
