#include "pipeline/crew.hpp"

namespace rocerx::pipeline {

void Crew::begin(const kernels::Kernel& kernel) noexcept {
    kernel_ = &kernel;
    first_run_ = offered_.load(std::memory_order_relaxed);
    added_ = 0;
}

void Crew::finish() noexcept {
    while (added_ % run_length) add({});
    while (done_.load(std::memory_order_acquire) != offered_.load(std::memory_order_relaxed)) help();
}

bool Crew::help() noexcept {
    std::uint64_t run = claimed_.load(std::memory_order_relaxed);
    if (run >= offered_.load(std::memory_order_acquire)) return false;
    if (!claimed_.compare_exchange_strong(run, run + 1, std::memory_order_relaxed)) return true;

    kernels::Carry carry;
    const std::size_t first = (run - first_run_) * run_length, end = first + run_length;
    for (std::size_t i = first; i < end; ++i) {
        const Job& job = jobs_[i];
        if (!job.covered.ip) continue;
        const std::uint8_t* next = i + 1 < end && jobs_[i + 1].covered.ip ? jobs_[i + 1].covered.ip : job.covered.ip;
        icrcs_[i] = job.to ? kernel_->icrc_and_copy(job.covered, job.to, job.from, job.size, carry, next)
                           : kernel_->icrc(job.covered);
    }
    kernels::flush(carry);
    kernels::fence();
    done_.fetch_add(1, std::memory_order_release);
    return true;
}

}  // namespace rocerx::pipeline
