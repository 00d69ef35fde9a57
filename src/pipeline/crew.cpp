#include "pipeline/crew.hpp"

#include <algorithm>
#include <cstring>

namespace rocerx::pipeline {
namespace {

/// Moves a streak past frames that others copy. Its Carry then holds the end of the last, which fills a line.
void skip(kernels::Streak& streak, std::span<const wire::Frame> frames) noexcept {
    const kernels::Shape& shape = streak.part->shape;
    streak.psn += frames.size();
    if (streak.part->counted) streak.count.next += frames.size() * streak.count.step;
    streak.end += frames.size() * shape.payload_size;
    const std::size_t held = reinterpret_cast<std::uintptr_t>(streak.end) % sizeof streak.line;
    std::memcpy(streak.line, frames.back().data + shape.payload + shape.payload_size - held, sizeof streak.line);
}

void prefetch(const void* begin, std::size_t size) noexcept {
    for (std::size_t at = 0; at < size; at += 64) __builtin_prefetch(static_cast<const char*>(begin) + at);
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

void Crew::await_next_share() noexcept {
    const std::size_t run = known_done_ / run_length;
    while (results_[run].done.load(std::memory_order_acquire) != first_run_ + run + 1)
        if (!take_share(false)) kernels::relax();
    prefetch(&icrcs_[known_done_], (results_[run].end - known_done_) * sizeof icrcs_[0]);
    known_done_ = results_[run].end;
}

// Each share costs a few cache misses and a fence, so they are long at first; the short last ones even out the ends.
bool Crew::take_share(bool fenced) noexcept {
    std::uint64_t run = claimed_.load(std::memory_order_relaxed);
    const std::uint64_t offered = offered_.load(std::memory_order_acquire);
    if (run >= offered) return false;
    const std::uint64_t runs = std::max<std::uint64_t>((offered - run) / size_, 1);
    if (!claimed_.compare_exchange_strong(run, run + runs, std::memory_order_relaxed)) return true;

    Result& result = results_[run - first_run_];
    const std::size_t begin = (run - first_run_) * run_length, end = begin + runs * run_length;
    frames_.empty() ? do_jobs(begin, end) : follow_share(begin, std::min(end, frames_.size()), result);
    result.end = end;
    if (fenced) kernels::fence();
    result.done.store(run + 1, std::memory_order_release);
    return true;
}

// Frames and jobs are in another lcore's cache. Results wait here, since a store that misses holds up the rest.
void Crew::do_jobs(std::size_t begin, std::size_t end) noexcept {
    const kernels::Kernel& kernel = *kernel_;
    constexpr std::size_t ahead = 4;
    prefetch(&jobs_[begin], (end - begin) * sizeof(Job));
    for (std::size_t i = begin; i < begin + ahead; ++i) prefetch(jobs_[i].covered.ip, jobs_[i].covered.size);
    std::array<std::uint32_t, max_burst> icrcs;
    kernels::Carry carry;
    for (std::size_t i = begin; i < end; ++i) {
        const Job& job = jobs_[i];
        const std::uint8_t* later = jobs_[std::min(i + ahead, end - 1)].covered.ip;
        icrcs[i] = !job.covered.ip ? 0
                   : job.to        ? kernel.icrc_and_copy(job.covered, job.to, job.from, job.size, carry,
                                                   later ? later : job.covered.ip)
                                   : kernel.icrc(job.covered);
    }
    kernels::flush(carry);
    std::copy(icrcs.begin() + begin, icrcs.begin() + end, icrcs_.begin() + begin);
}

// A share that is not the streak's after all has written only to places that are still empty.
void Crew::follow_share(std::size_t begin, std::size_t end, Result& result) noexcept {
    const auto frames = frames_.subspan(begin, end - begin);
    prefetch(frames.data(), frames.size_bytes());
    for (const wire::Frame& frame : frames.first(std::min(frames.size(), kernels::frames_ahead(frames[0].size))))
        prefetch(frame.data, frame.size);

    std::array<kernels::Fingerprint, max_burst> ring;
    kernels::Streak own = *streak_, *const streak = &own;
    kernels::Part part = *own.part;
    part.ring = ring.data();
    part.ring_mask = max_burst - 1;
    part.bias = -own.psn;
    own.part = &part;
    const bool may_continue = begin == 0 || frames_[begin - 1].size == part.pattern->frame_size;
    if (begin > 0 && may_continue) skip(own, frames_.first(begin));
    const std::size_t taken_end =
        begin + (may_continue ? kernel_->follow(&streak, frames.data(), frames.size(), {}) : 0);
    for (std::size_t i = begin; i < taken_end; ++i) icrcs_[i] = ring[i].icrc;
    result.taken_end = taken_end;
    result.psn_words = own.psn_words;
}

// Gives the streak the records of the shares up to the first that broke off. Returns how many frames those took.
std::size_t Crew::gather(kernels::Streak& streak) const noexcept {
    std::size_t taken = 0;
    for (bool unbroken = true; unbroken && taken < frames_.size();) {
        const Result& result = results_[taken / run_length];
        streak.psn_words |= result.psn_words;
        taken = result.taken_end;
        unbroken = taken == result.end;
    }
    const kernels::Part part = *streak.part;
    const std::uint32_t first = streak.psn + part.bias;
    for (std::uint32_t i = taken - std::min<std::size_t>(taken, part.ring_mask + 1); i < taken; ++i)
        part.ring[(first + i) & part.ring_mask] = {first + i, icrcs_[i]};
    return taken;
}

std::size_t Crew::follow(const kernels::Kernel& kernel, kernels::Streak& streak, std::span<const wire::Frame> frames,
                         Time now) noexcept {
    // The packet with which a part ends is left to the kernel, which then turns to the next.
    const std::size_t room = streak.turn - streak.psn, shared = std::min(frames.size(), room ? room - 1 : 0);
    if (shared < worth_sharing || streak.part->shape.payload_size < sizeof streak.line) return 0;

    kernels::fence();  // what this thread has streamed to an empty place must not land on a helper's copy
    begin(kernel);
    streak_ = &streak;
    frames_ = frames.first(shared);
    added_ = shared;
    offer();
    await_all();

    const std::size_t taken = gather(streak);
    if (taken == 0) return 0;
    skip(streak, frames.first(taken));
    streak.frame_time = frames[taken - 1].time;
    streak.burst_time = now;
    return taken;
}

}  // namespace rocerx::pipeline
