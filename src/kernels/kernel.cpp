#include "kernels/kernel.hpp"

#include <fmt/format.h>

#include <atomic>
#include <cstring>
#include <string>
#include <vector>

#include "kernels/variants.hpp"
#include "rocerx/error.hpp"

namespace rocerx::kernels {

void flush(Carry& carry) noexcept { carry.end = nullptr; }

void fence() noexcept { std::atomic_thread_fence(std::memory_order_release); }

std::span<const Kernel* const> available() {
    static const std::vector<const Kernel*> kernels{&portable};
    return kernels;
}

const Kernel& choose(std::string_view name) {
    std::string choices;
    for (const Kernel* kernel : available()) {
        if (name.empty() || kernel->name == name) return *kernel;
        choices.append(choices.empty() ? "" : ", ").append(kernel->name);
    }
    throw ConfigError{fmt::format("this CPU runs no kernel named '{}'; choose from: {}", name, choices)};
}

}  // namespace rocerx::kernels
