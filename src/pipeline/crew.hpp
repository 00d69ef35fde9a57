// Lcores that share the ICRC and copy work of another lcore's pipeline.
#pragma once

#include <array>
#include <atomic>

#include "kernels/streak.hpp"
#include "pipeline/pipeline.hpp"

namespace rocerx::pipeline {

/// Work that no helper takes is done by the pipeline itself, so helpers may start late, stop early or share a CPU.
class Crew {
public:
    /// One packet's ICRC and, if `to` is set, its copy. Nothing, if it covers nothing.
    struct Job {
        kernels::Covered covered{};
        std::uint8_t* to = nullptr;
        const std::uint8_t* from = nullptr;
        std::uint32_t size = 0;
    };

    /// Fewer frames are done sooner than a crew has met.
    static constexpr std::size_t worth_sharing = 24;

    /// Does some of the waiting work; false if there was none. Each helper calls it in a loop.
    bool help() noexcept { return take_run(true); }

    // The rest is for the pipeline's thread.

    /// Does what Kernel::follow does, but within the streak's present part, and only if that is worth sharing.
    std::size_t follow(const kernels::Kernel& kernel, kernels::Streak& streak, std::span<const wire::Frame> frames,
                       Time now) noexcept;

    // For any other packets: begin(), add() each job, end(), and await() each before it is read.
    void begin(const kernels::Kernel& kernel) noexcept;
    [[gnu::always_inline]] void add(const Job& job) noexcept {
        Job& slot = jobs_[added_++];
        slot.covered.ip = job.covered.ip, slot.covered.size = job.covered.size, slot.covered.ipv6 = job.covered.ipv6;
        slot.to = job.to, slot.from = job.from, slot.size = job.size;
        if (added_ % run_length == 0) offered_.store(first_run_ + added_ / run_length, std::memory_order_release);
    }
    void end() noexcept;
    /// Lends a hand until the jobs up to `index` are done.
    void await(std::size_t index) noexcept {
        while (index >= known_done_) await_next_run();
    }
    void await_all() noexcept { await(added_ - 1); }
    const Job& job(std::size_t index) const noexcept { return jobs_[index]; }
    std::uint32_t icrc(std::size_t index) const noexcept {
        return results_[index / run_length].icrcs[index % run_length];
    }

private:
    /// Jobs are handed out in runs, so that each lcore streams whole cache lines and seldom waits for a fence.
    static constexpr std::size_t run_length = 16;

    struct alignas(64) Results {
        std::atomic<std::uint64_t> done{0};      ///< the run's number plus one
        std::uint32_t taken = 0, psn_words = 0;  ///< of a streak
        std::array<std::uint32_t, run_length> icrcs{};
    };

    /// The pipeline's own stores need no fence here: it has one before a buffer leaves, and before the next burst.
    bool take_run(bool fenced) noexcept;
    void do_jobs(std::size_t run) noexcept;
    void follow_run(std::size_t run) noexcept;
    void await_next_run() noexcept;

    std::size_t added_ = 0, known_done_ = 0;
    // Runs are numbered on through all bursts, so that a helper that slept through some cannot claim a stale one.
    alignas(64) const kernels::Kernel* kernel_ = nullptr;
    std::uint64_t first_run_ = 0;
    std::atomic<std::uint64_t> offered_{0};
    std::span<const wire::Frame> frames_;  ///< of `streak_`; empty: the runs are of jobs
    const kernels::Streak* streak_ = nullptr;
    alignas(64) std::atomic<std::uint64_t> claimed_{0};
    alignas(64) std::array<Job, max_burst> jobs_{};
    std::array<Results, max_burst / run_length> results_;
};

}  // namespace rocerx::pipeline
