#include "receiver/affinity.hpp"

#include <sched.h>

#include <cstring>

namespace rocerx::receiver {

void keep_thread_off(std::span<const unsigned> cpus) noexcept {
    const auto move_to_rest_of = [&](cpu_set_t set) {
        for (const unsigned cpu : cpus) CPU_CLR(cpu, &set);
        return sched_setaffinity(0, sizeof set, &set) == 0;
    };
    cpu_set_t set;
    if (cpus.empty() || sched_getaffinity(0, sizeof set, &set) != 0 || move_to_rest_of(set)) return;
    std::memset(&set, 0xff, sizeof set);
    move_to_rest_of(set);
}

}  // namespace rocerx::receiver
