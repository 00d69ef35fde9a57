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

    explicit Crew(std::size_t helpers) noexcept : size_{helpers + 1} {}

    /// Does some of the waiting work; false if there was none. Each helper calls it in a loop.
    bool help() noexcept { return take_share(true); }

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
        if (added_ % run_length == 0) offer();
    }
    void end() noexcept;
    /// Lends a hand until the jobs up to `index` are done.
    void await(std::size_t index) noexcept {
        while (index >= known_done_) await_next_share();
    }
    void await_all() noexcept { await(added_ - 1); }
    const Job& job(std::size_t index) const noexcept { return jobs_[index]; }
    std::uint32_t icrc(std::size_t index) const noexcept { return icrcs_[index]; }

private:
    /// Packets are handed out in shares of whole runs. The ICRCs of a run fill a cache line.
    static constexpr std::size_t run_length = 16;

    /// What an lcore has made of a share; it stands at the share's first run.
    struct alignas(64) Result {
        std::atomic<std::uint64_t> done{0};  ///< that run's number plus one
        std::size_t end = 0;                 ///< of the share, in packets
        std::size_t taken_end = 0;           ///< of those that continued the streak
        std::uint32_t psn_words = 0;
    };

    void offer() noexcept {
        offered_.store(first_run_ + (added_ + run_length - 1) / run_length, std::memory_order_release);
    }
    /// The pipeline's own stores need no fence here: it has one before a buffer leaves, and before the next burst.
    bool take_share(bool fenced) noexcept;
    void do_jobs(std::size_t begin, std::size_t end) noexcept;
    void follow_share(std::size_t begin, std::size_t end, Result& result) noexcept;
    void await_next_share() noexcept;
    std::size_t gather(kernels::Streak& streak) const noexcept;

    std::size_t added_ = 0, known_done_ = 0;
    // Runs are numbered on through all bursts, so that a helper that slept through some cannot claim a stale one.
    alignas(64) const kernels::Kernel* kernel_ = nullptr;
    const std::size_t size_;
    std::uint64_t first_run_ = 0;
    std::atomic<std::uint64_t> offered_{0};
    std::span<const wire::Frame> frames_;  ///< of `streak_`; empty: the runs are of jobs
    const kernels::Streak* streak_ = nullptr;
    alignas(64) std::atomic<std::uint64_t> claimed_{0};
    alignas(64) std::array<Job, max_burst> jobs_{};
    alignas(64) std::array<std::uint32_t, max_burst> icrcs_{};
    std::array<Result, max_burst / run_length> results_;
};

}  // namespace rocerx::pipeline
