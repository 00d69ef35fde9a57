#pragma once

#include <span>

namespace rocerx::receiver {

/// Takes `cpus` out of the calling thread's affinity. If that leaves none, the thread gets all other CPUs instead.
void keep_thread_off(std::span<const unsigned> cpus) noexcept;

}  // namespace rocerx::receiver
