#include "kernels/kernel.hpp"

#include <fmt/format.h>

#include <atomic>
#include <cstring>
#include <string>
#include <vector>

#include "kernels/variants.hpp"
#include "rocerx/error.hpp"

namespace rocerx::kernels {
namespace {

std::vector<const Kernel*> detect() {
    std::vector<const Kernel*> kernels;
#ifdef __x86_64__
    __builtin_cpu_init();  // a static initialiser may get here before the compiler's own has run
    const bool narrow = __builtin_cpu_supports("sse4.1") && __builtin_cpu_supports("pclmul");
    const bool wide = narrow && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq");
    const bool widest = wide && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("bmi2");
    if (widest) kernels.push_back(&avx512);
    if (wide) kernels.push_back(&avx2);
    if (narrow) kernels.push_back(&sse);
#endif
    kernels.push_back(&portable);
    return kernels;
}

}  // namespace

void flush(Carry& carry) noexcept {
    const std::size_t held = reinterpret_cast<std::uintptr_t>(carry.end) % line_size;
    if (held != 0) std::memcpy(carry.end - held, carry.line, held);
    carry.end = nullptr;
}

void fence() noexcept {
#ifdef __x86_64__
    __builtin_ia32_sfence();
#endif
    std::atomic_thread_fence(std::memory_order_release);
}

void relax() noexcept {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

std::span<const Kernel* const> available() {
    static const std::vector<const Kernel*> kernels = detect();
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
