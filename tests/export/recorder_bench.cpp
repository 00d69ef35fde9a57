// The recorder against `dd oflag=direct`, in turns, on the disk that holds $TMPDIR (default /var/tmp).
#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <cstring>

#include "export/recorder.hpp"
#include "export/scratch_folder.hpp"

namespace rocerx::exports {
namespace {

constexpr std::size_t bytes_per_turn = 1 << 30, hugepage = 2 << 20;

/// In a folder of its own, so that every turn writes new files.
double seconds_of(const auto& work) {
    const char* parent = std::getenv("TMPDIR");
    const ScratchFolder folder{parent ? parent : "/var/tmp"};
    const auto start = std::chrono::steady_clock::now();
    work(folder.path);
    return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
}

void record(const std::filesystem::path& folder, const Buffer& buffer, std::size_t count) {
    Recorder recorder{{.streams = {{.name = "bench", .qpn = 2, .buffer_size = 1}}}, {.folder = folder}};
    for (std::size_t i = 0; i < count; ++i) recorder.record(0, buffer);
    recorder.finish();
}

/// Like the recorder, dd ends with fdatasync.
bool run_dd(const std::filesystem::path& folder, std::size_t bytes) {
    setenv("ROCERX_DD_FILE", (folder / "dd").c_str(), 1);
    constexpr auto command = R"(dd if=/dev/zero of="$ROCERX_DD_FILE" bs=16M count={} iflag=count_bytes oflag=direct )"
                             "conv=fdatasync status=none";
    return std::system(fmt::format(command, bytes).c_str()) == 0;
}

void recorder_against_dd(benchmark::State& state) {
    const std::size_t size = state.range(0) * state.range(1), count = (bytes_per_turn + size - 1) / size;
    const std::size_t mapped = (size / hugepage + 1) * hugepage;
    const std::unique_ptr<void, decltype(&std::free)> memory{std::aligned_alloc(hugepage, mapped), &std::free};
    madvise(memory.get(), mapped, MADV_HUGEPAGE);
    std::memset(memory.get(), 0x5a, size);
    const Buffer buffer{
        std::make_shared<BufferContents>(BufferContents{{static_cast<std::byte*>(memory.get()), size}})};

    double ours = 0, theirs = 0;
    for ([[maybe_unused]] auto turn : state) {
        theirs += seconds_of([&](const auto& folder) {
            if (!run_dd(folder, size * count)) state.SkipWithError("dd failed");
        });
        const double seconds = seconds_of([&](const auto& folder) { record(folder, buffer, count); });
        state.SetIterationTime(seconds);
        ours += seconds;
    }
    const double gigabytes = static_cast<double>(state.iterations() * size * count) / 1e9;
    state.counters = {{"GB/s", gigabytes / ours}, {"dd_GB/s", gigabytes / theirs}, {"vs_dd", theirs / ours}};
}

// The reference buffer is whole pages; the others are not, and are copied on their way.
BENCHMARK(recorder_against_dd)
    ->ArgNames({"message_size", "messages"})
    ->Args({920, 304128})
    ->Args({920, 304127})
    ->Args({920, 4097})
    ->Args({920, 64})
    ->Iterations(3)
    ->UseManualTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace rocerx::exports
