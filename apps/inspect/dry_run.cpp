#include "inspect/dry_run.hpp"

#include <sys/mman.h>

#include <deque>
#include <new>

namespace rocerx::app {
namespace {

const kernels::Kernel& kernel_without_copy() {
    static const kernels::Kernel& real = kernels::choose();
    static const kernels::Kernel kernel{.name = real.name,
                                        .icrc = real.icrc,
                                        .copy = [](auto, auto, auto, kernels::Carry&) {},
                                        .icrc_and_copy = [](kernels::Covered covered, auto, auto, auto, kernels::Carry&,
                                                            auto) { return real.icrc(covered); }};
    return kernel;
}

std::shared_ptr<std::byte> reserve(std::size_t size) {
    void* at = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (at == MAP_FAILED) throw std::bad_alloc{};
    return {static_cast<std::byte*>(at), [size](std::byte* start) { munmap(start, size); }};
}

}  // namespace

/// A consumer that gives every buffer back at once.
class DryRun::HollowBuffers final : public placement::BufferQueue {
public:
    HollowBuffers(const StreamConfig& config, std::byte* memory) : config_{config}, memory_{memory} {}

    placement::BufferState* acquire() noexcept override {
        if (!free_.empty()) {
            placement::BufferState* buffer = free_.back();
            free_.pop_back();
            return buffer;
        }
        if (buffers_.size() == config_.buffers) return nullptr;
        return &buffers_.emplace_back(config_, std::span{memory_, config_.buffer_bytes()});
    }

    void deliver(placement::BufferState& buffer) noexcept override {
        buffer.recycle();
        free_.push_back(&buffer);
    }

private:
    const StreamConfig& config_;
    std::byte* memory_;
    std::deque<placement::BufferState> buffers_;
    std::vector<placement::BufferState*> free_;
};

DryRun::DryRun(const Config& config, pipeline::Tap& tap) : config_{config} {
    std::uint64_t largest = 1;
    for (const StreamConfig& stream : config.streams) largest = std::max(largest, stream.buffer_bytes());
    memory_ = reserve(largest);
    std::vector<placement::BufferQueue*> queues;
    for (const StreamConfig& stream : config.streams)
        queues.push_back(queues_.emplace_back(std::make_unique<HollowBuffers>(stream, memory_.get())).get());
    const auto prepare = [&](pipeline::Setup& setup) {
        setup.kernel = &kernel_without_copy(), setup.copy_with_kernel = true;
        setup.tap = &tap, setup.tap_all = true;
    };
    player_ = std::make_unique<receiver::Player>(config, queues, prepare, nullptr);
}

DryRun::~DryRun() = default;

Statistics DryRun::finish() {
    player_->finish();
    Statistics statistics;
    for (const StreamConfig& stream : config_.streams) statistics.streams.push_back({{}, stream.name});
    player_->count(statistics);
    return statistics;
}

}  // namespace rocerx::app
