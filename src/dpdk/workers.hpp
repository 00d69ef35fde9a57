// The threads that drive lanes and crews, from a common start to an orderly end.
#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <thread>
#include <vector>

#include "dpdk/device.hpp"

namespace rocerx::pipeline {
class Crew;
}

namespace rocerx::dpdk {

class Lane;

class Workers {
public:
    /// `first_poll` is set to the steady clock's time as polling begins.
    Workers(std::chrono::nanoseconds idle_sleep, std::atomic<std::chrono::steady_clock::time_point>& first_poll);
    Workers(const Workers&) = delete;
    Workers& operator=(const Workers&) = delete;
    ~Workers() { stop(); }

    void add(const Lcore& lcore, Lane& lane);
    void add(const Lcore& lcore, pipeline::Crew& crew);

    /// Starts every lcore or, if it throws, has none touch its lanes.
    void launch();

    /// Instead of launch(), if all the work was added for one lcore: the host does it, by poll() and stop().
    void leave_to_host() noexcept { polled_by_host_ = true; }
    /// Returns the number of frames.
    std::size_t poll() noexcept;

    /// Drains and finishes the lanes, and waits for the lcores to end.
    void stop() noexcept;

private:
    enum class Phase : std::uint8_t { waiting, running, draining, abandoned };

    struct Worker {
        Workers* team = nullptr;
        Lcore lcore;
        std::vector<Lane*> lanes;
        std::vector<pipeline::Crew*> crews;
        std::thread thread;  ///< stands in for the main lcore, which is the application's
        bool launched = false;
        std::atomic<bool> done = false;
    };

    Worker& worker_on(const Lcore& lcore);
    void launch(Worker& worker);
    void run(Worker& worker) noexcept;
    void drain(Worker& worker) noexcept;
    void rest(const Worker& worker) const noexcept;
    void note_first_poll() noexcept;
    static std::size_t turn(Worker& worker) noexcept;
    static void join(Worker& worker) noexcept;

    const std::chrono::nanoseconds idle_sleep_;
    std::atomic<std::chrono::steady_clock::time_point>& first_poll_;
    std::map<unsigned, Worker> workers_;
    bool polled_by_host_ = false;
    std::atomic<Phase> phase_ = Phase::waiting;
    std::atomic<std::size_t> undrained_ = 0;  ///< workers that may still hand frames off
};

}  // namespace rocerx::dpdk
