// Each kernel alone, on frames from a pool the size of a descriptor ring and into memory larger than the cache.
#include <benchmark/benchmark.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <string>
#include <vector>

#include "kernels/kernel.hpp"

namespace rocerx::kernels {
namespace {

constexpr std::size_t pool_frames = 2047;
constexpr std::size_t ip_offset = 256 + 14;  // behind an mbuf, its headroom and the Ethernet header
constexpr std::size_t ud_headers = 48;
constexpr std::size_t destination_size = std::size_t{512} << 20;
constexpr std::size_t burst = 32;

enum class Work { icrc, copy, both };

struct Case {
    const char* name;
    Work work;
    std::size_t streams = 1;
    std::size_t step = 1;  ///< slots from one packet to the next, modulo the burst; odd
};

constexpr Case cases[] = {{"icrc", Work::icrc},
                          {"copy", Work::copy},
                          {"icrc_and_copy", Work::both},
                          {"icrc_and_copy_reordered", Work::both, 1, 13},
                          {"icrc_and_copy_256_streams", Work::both, 256}};

auto touched_memory(std::size_t size) {
    constexpr std::size_t huge_page = 2 << 20;
    size += -size % huge_page;
    std::unique_ptr<std::uint8_t, void (*)(void*)> memory{
        static_cast<std::uint8_t*>(std::aligned_alloc(huge_page, size)), std::free};
    if (!memory) throw std::bad_alloc{};
    madvise(memory.get(), size, MADV_HUGEPAGE);
    std::memset(memory.get(), 1, size);
    return memory;
}

void run(benchmark::State& state, const Kernel* kernel, Case test) {
    static const auto destination = touched_memory(destination_size);
    const std::size_t size = state.range(0);
    const std::size_t stride = size <= 1900 ? 2368 : 4672;
    const auto pool = touched_memory((pool_frames + 1) * stride);
    const std::size_t slots = destination_size / test.streams / size / burst * burst;
    std::vector<Carry> carries(test.streams);

    std::size_t frame = 0, stream = 0, packet = 0;
    for ([[maybe_unused]] auto iteration : state) {
        const Covered covered{pool.get() + frame * stride + ip_offset, std::uint32_t(ud_headers + size), false};
        const std::uint8_t* payload = covered.ip + ud_headers;
        const std::size_t slot = packet / burst * burst + packet * test.step % burst;
        std::uint8_t* to = destination.get() + (stream * slots + slot) * size;
        if (test.work == Work::icrc) {
            benchmark::DoNotOptimize(kernel->icrc(covered));
        } else if (test.work == Work::copy) {
            kernel->copy(to, payload, size, carries[stream]);
        } else {
            benchmark::DoNotOptimize(
                kernel->icrc_and_copy(covered, to, payload, size, carries[stream], covered.ip + stride));
        }
        if (++frame == pool_frames) frame = 0;
        if (++stream == test.streams) {
            stream = 0;
            if (++packet == slots) packet = 0;
        }
    }
    for (Carry& carry : carries) flush(carry);
    fence();
    state.SetItemsProcessed(state.iterations());
    state.SetBytesProcessed(state.iterations() * size);
}

[[maybe_unused]] const bool registered = [] {
    for (const Kernel* kernel : available()) {
        for (const Case& test : cases) {
            const std::string name = "kernel/" + std::string{kernel->name} + "/" + test.name;
            benchmark::RegisterBenchmark(name.c_str(), run, kernel, test)->Arg(64)->Arg(511)->Arg(920)->Arg(4096);
        }
    }
    return true;
}();

}  // namespace
}  // namespace rocerx::kernels
