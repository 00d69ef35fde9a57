#include "pipeline/crew.hpp"

#include <cstring>

namespace rocerx::pipeline {
namespace {

/// Moves a streak past frames that others copy. Its Carry then holds the end of the last, which fills a line.
void skip(kernels::Streak& streak, std::span<const wire::Frame> frames) noexcept {
    const kernels::Shape& shape = streak.part->shape;
    streak.psn += frames.size();
    streak.count.next += frames.size() * streak.count.step;
    streak.end += frames.size() * shape.payload_size;
    const std::size_t held = reinterpret_cast<std::uintptr_t>(streak.end) % sizeof streak.line;
    std::memcpy(streak.line, frames.back().data + shape.payload + shape.payload_size - held, sizeof streak.line);
}

}  // namespace

void Crew::begin(const kernels::Kernel& kernel) noexcept {
    kernel_ = &kernel;
    first_run_ = offered_.load(std::memory_order_relaxed);
    added_ = known_done_ = 0;
    frames_ = {};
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
    const std::size_t index = run - first_run_;
    frames_.empty() ? do_jobs(index) : follow_run(index);
    if (fenced) kernels::fence();
    results_[index].done.store(run + 1, std::memory_order_release);
    return true;
}

void Crew::do_jobs(std::size_t run) noexcept {
    const kernels::Kernel& kernel = *kernel_;
    const Job* const jobs = &jobs_[run * run_length];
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
    results_[run].icrcs = icrcs;
}

// A run that is not the streak's after all has written only to places that are still empty.
void Crew::follow_run(std::size_t run) noexcept {
    const std::size_t first = run * run_length;
    const auto frames = frames_.subspan(first, std::min(run_length, frames_.size() - first));
    Results& results = results_[run];
    if (first > 0 && frames_[first - 1].size != streak_->part->pattern->frame_size) {
        results.taken = results.psn_words = 0;
        return;
    }

    std::array<kernels::Fingerprint, run_length> ring;
    kernels::Streak own = *streak_, *const streak = &own;
    kernels::Part part = *own.part;
    part.ring = ring.data();
    part.ring_mask = run_length - 1;
    own.part = part.next = &part;
    if (first > 0) skip(own, frames_.first(first));
    part.bias = -own.psn;
    results.taken = kernel_->follow(&streak, frames.data(), frames.size(), {});
    results.psn_words = own.psn_words;
    for (std::size_t i = 0; i < results.taken; ++i) results.icrcs[i] = ring[i].icrc;
}

std::size_t Crew::follow(const kernels::Kernel& kernel, kernels::Streak& streak, std::span<const wire::Frame> frames,
                         Time now) noexcept {
    // The packet with which a part ends is left to the kernel, which then turns to the next.
    const std::size_t room = streak.turn - streak.psn, shared = std::min(frames.size(), room ? room - 1 : 0);
    const kernels::Part& part = *streak.part;
    if (shared < worth_sharing || part.shape.payload_size < sizeof streak.line) return 0;
    frames = frames.first(shared);

    kernels::fence();  // what this thread has streamed to an empty place must not land on a helper's copy
    begin(kernel);
    streak_ = &streak;
    frames_ = frames;
    added_ = frames.size();
    const std::size_t runs = (frames.size() + run_length - 1) / run_length;
    offered_.store(first_run_ + runs, std::memory_order_release);
    await_all();

    std::size_t taken = 0;
    for (std::size_t run = 0; run < runs && taken == run * run_length; ++run) {
        streak.psn_words |= results_[run].psn_words;
        for (const std::size_t end = taken + results_[run].taken; taken < end; ++taken) {
            const std::uint32_t number = streak.psn + taken + part.bias;
            part.ring[number & part.ring_mask] = {number, icrc(taken)};
        }
    }
    if (taken == 0) return 0;
    skip(streak, frames.first(taken));
    streak.frame_time = frames[taken - 1].time;
    streak.burst_time = now;
    return taken;
}

}  // namespace rocerx::pipeline
