#include "pipeline/crew.hpp"

namespace rocerx::pipeline {

void Crew::begin(const kernels::Kernel& kernel) noexcept {
    kernel_ = &kernel;
    first_run_ = offered_.load(std::memory_order_relaxed);
    added_ = known_done_ = 0;
}

void Crew::end() noexcept {
    while (added_ % run_length) add({});
}

void Crew::await_next_run() noexcept {
    const std::size_t run = known_done_ / run_length;
    while (results_[run].done.load(std::memory_order_acquire) != first_run_ + run + 1)
        if (!take_run(false)) kernels::relax();
    known_done_ += run_length;
}

bool Crew::take_run(bool fenced) noexcept {
    std::uint64_t run = claimed_.load(std::memory_order_relaxed);
    if (run >= offered_.load(std::memory_order_acquire)) return false;
    if (!claimed_.compare_exchange_strong(run, run + 1, std::memory_order_relaxed)) return true;

    const kernels::Kernel& kernel = *kernel_;
    const Job* const jobs = &jobs_[(run - first_run_) * run_length];
    Results& results = results_[run - first_run_];
    // These lines are in the other lcore's cache. Results wait here, since a store that misses holds up the rest.
    constexpr std::size_t ahead = 4;
    for (std::size_t i = 0; i < run_length; ++i)
        for (std::size_t at = 0; at < (i < ahead ? jobs[i].covered.size : 1); at += 64)
            __builtin_prefetch(jobs[i].covered.ip + at);
    std::array<std::uint32_t, run_length> icrcs{};
    kernels::Carry carry;
    for (std::size_t i = 0; i < run_length; ++i) {
        const Job& job = jobs[i];
        if (!job.covered.ip) continue;
        const std::uint8_t* next =
            i + ahead < run_length && jobs[i + ahead].covered.ip ? jobs[i + ahead].covered.ip : job.covered.ip;
        icrcs[i] = job.to ? kernel.icrc_and_copy(job.covered, job.to, job.from, job.size, carry, next)
                          : kernel.icrc(job.covered);
    }
    kernels::flush(carry);
    results.icrcs = icrcs;
    if (fenced) kernels::fence();
    results.done.store(run + 1, std::memory_order_release);
    return true;
}

}  // namespace rocerx::pipeline
