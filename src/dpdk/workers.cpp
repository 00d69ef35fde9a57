#include "dpdk/workers.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <rocerx/error.hpp>

#include "dpdk/lane.hpp"
#include "pipeline/crew.hpp"

namespace rocerx::dpdk {
namespace {

/// About 100 us: a gap within an acquisition is not yet idleness.
constexpr unsigned empty_turns_before_rest = 2048;
constexpr std::chrono::microseconds wait_step{50};

}  // namespace

Workers::Workers(std::chrono::nanoseconds idle_sleep, std::atomic<std::chrono::steady_clock::time_point>& first_poll)
    : idle_sleep_{idle_sleep}, first_poll_{first_poll} {}

Workers::Worker& Workers::worker_on(const Lcore& lcore) {
    Worker& worker = workers_[lcore.id];
    worker.team = this;
    worker.lcore = lcore;
    undrained_ = workers_.size();
    return worker;
}

void Workers::add(const Lcore& lcore, Lane& lane) { worker_on(lcore).lanes.push_back(&lane); }

void Workers::add(const Lcore& lcore, pipeline::Crew& crew) { worker_on(lcore).crews.push_back(&crew); }

void Workers::launch() {
    for (auto& [id, worker] : workers_) launch(worker);
    phase_ = Phase::running;
}

void Workers::launch(Worker& worker) {
    // ThreadSanitizer cannot see the EAL's hand-over to an lcore, so it goes through an atomic of ours as well.
    static std::atomic<unsigned> launches;
    const auto enter = [](void* argument) {
        launches.load();
        auto& worker = *static_cast<Worker*>(argument);
        worker.team->run(worker);
        worker.done = true;
        return 0;
    };
    ++launches;
    if (worker.lcore.main) {
        worker.thread = std::thread{[&worker, enter] {
            const rte_cpuset_t cpus = rte_lcore_cpuset(worker.lcore.id);
            pthread_setaffinity_np(pthread_self(), sizeof cpus, &cpus);
            pthread_setname_np(pthread_self(), "rocerx-poll");
            register_this_thread();
            enter(&worker);
        }};
    } else if (const int status = rte_eal_remote_launch(enter, &worker, worker.lcore.id); status != 0) {
        throw Error{fmt::format("cannot run on lcore {}: {}", worker.lcore.id, rte_strerror(-status))};
    }
    worker.launched = true;
}

void Workers::note_first_poll() noexcept {
    std::chrono::steady_clock::time_point never;
    if (first_poll_.load(std::memory_order_relaxed) == never)
        first_poll_.compare_exchange_strong(never, std::chrono::steady_clock::now());
}

std::size_t Workers::turn(Worker& worker) noexcept {
    std::size_t work = 0;
    for (Lane* lane : worker.lanes) work += lane->poll();
    for (pipeline::Crew* crew : worker.crews) work += crew->help();
    return work;
}

void Workers::run(Worker& worker) noexcept {
    while (phase_ == Phase::waiting) std::this_thread::sleep_for(wait_step);
    if (phase_ == Phase::abandoned) return;
    note_first_poll();
    for (unsigned empty_turns = 0; phase_.load(std::memory_order_relaxed) == Phase::running;) {
        if (turn(worker) > 0) {
            empty_turns = 0;
        } else if (empty_turns < empty_turns_before_rest) {
            ++empty_turns;
        } else {
            rest(worker);
        }
    }
    drain(worker);
}

void Workers::rest(const Worker& worker) const noexcept {
    if (idle_sleep_.count() > 0) {
        std::this_thread::sleep_for(idle_sleep_);
    } else if (worker.lcore.main) {
        std::this_thread::yield();  // the application's threads share this CPU
    } else {
        rte_pause();
    }
}

/// A lane may finish only when no other can hand it a frame any more.
void Workers::drain(Worker& worker) noexcept {
    for (Lane* lane : worker.lanes) lane->begin_drain();
    while (!std::ranges::all_of(worker.lanes, &Lane::drained)) turn(worker);
    --undrained_;
    while (undrained_ > 0)
        if (turn(worker) == 0) std::this_thread::yield();
    for (Lane* lane : worker.lanes) lane->finish();
}

std::size_t Workers::poll() noexcept {
    register_this_thread();
    note_first_poll();
    return turn(workers_.begin()->second);
}

void Workers::join(Worker& worker) noexcept {
    if (!std::exchange(worker.launched, false)) return;
    if (worker.thread.joinable()) return worker.thread.join();
    // rte_eal_wait_lcore alone would spin, perhaps on the CPU that the lcore needs.
    while (!worker.done) std::this_thread::sleep_for(wait_step);
    rte_eal_wait_lcore(worker.lcore.id);
}

void Workers::stop() noexcept {
    const Phase phase = phase_;
    if (phase == Phase::draining || phase == Phase::abandoned) return;
    phase_ = phase == Phase::running ? Phase::draining : Phase::abandoned;
    for (auto& [id, worker] : workers_) join(worker);
    if (polled_by_host_) drain(workers_.begin()->second);
}

}  // namespace rocerx::dpdk
