// Receives the reference workload as the `library` baseline does, or only frees it, until SIGINT. Prints a count as
// JSON.
//   baseline_receiver EAL-OPTIONS -- library|free
#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <iostream>
#include <rocerx/rocerx.hpp>

#include "bench/baselines.hpp"
#include "dpdk/transmitter.hpp"
#include "frames.hpp"

namespace rocerx::bench {
namespace {

std::atomic<bool> interrupted = false;

/// As much as the reference pipeline's buffers, and like them touched and in huge pages. It lasts until exit.
std::span<std::byte> map_buffers() {
    constexpr std::size_t size = std::size_t{4} * reference_messages * payload_size;
    void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw Error{"cannot map the buffers"};
    madvise(memory, size, MADV_HUGEPAGE);
    return {static_cast<std::byte*>(std::memset(memory, 0, size)), size};
}

std::uint64_t receive(bool only_free) {
    std::optional<Baselines> baselines;
    if (!only_free) baselines.emplace(map_buffers(), payload_size);
    // Its receiving side has rocerx's own port, pool, burst size and bulk free, so only the work on a frame differs.
    dpdk::Transmitter port{{.frame_size = 1514}};
    std::cerr << "receiving\n";
    std::uint64_t accepted = 0;
    while (!interrupted) {
        const auto frames = port.receive();
        accepted += baselines ? baselines->library(frames) : frames.size();
    }
    return accepted;
}

}  // namespace
}  // namespace rocerx::bench

int main(int argc, char** argv) try {
    const std::string_view mode = argv[argc - 1];
    if (mode != "library" && mode != "free")
        throw rocerx::ConfigError{"usage: baseline_receiver EAL-OPTIONS -- library|free"};
    std::signal(SIGINT, [](int) { rocerx::bench::interrupted = true; });
    const rocerx::Eal eal{{}, argc, argv};
    const std::uint64_t accepted = rocerx::bench::receive(mode == "free");
    std::cout << R"({"accepted": )" << accepted << "}" << std::endl;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
