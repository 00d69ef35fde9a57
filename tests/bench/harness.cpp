#include "bench/harness.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "dpdk/sizing.hpp"

namespace rocerx::bench {
namespace {

void touch(const std::uint8_t* line) { benchmark::DoNotOptimize(*line + 0); }

void evict(const std::uint8_t* line) {
#ifdef __x86_64__
    __builtin_ia32_clflush(line);
#else
    asm volatile("dc civac, %0" : : "r"(line));
#endif
}

}  // namespace

std::vector<StreamConfig> Workload::configure() const {
    const std::uint64_t message = std::uint64_t{size} * packets_per_message;
    const std::uint64_t per_buffer =
        std::max<std::uint64_t>(1, (buffer_bytes ? buffer_bytes : total_bytes / streams / 16) / message);
    StreamConfig config{
        .transport = transport, .qkey = 0x11111111, .placement = placement, .first_psn = 0, .peer_qpn = 9};
    config.buffers = std::clamp<std::uint64_t>(total_bytes / streams / (per_buffer * message), 2, 4096);
    if (packets_per_message > 1) config.path_mtu = size;
    if (vlan) config.vlan = 10;
    if (layout == Layout::region) config.rkey = 0x1234;
    if (layout == Layout::slots) {
        config.message_size = message;
        config.messages_per_buffer = per_buffer;
    } else {
        config.buffer_size = per_buffer * message;
    }
    std::vector<StreamConfig> configs(streams, config);
    for (unsigned i = 0; i < streams; ++i) configs[i].name = std::to_string(configs[i].qpn = 0x100 + i);
    return configs;
}

HugeMemory::HugeMemory(std::size_t size) {
    constexpr std::size_t huge_page = 2 << 20;
    size += -size % huge_page;
    bytes = {static_cast<std::byte*>(std::aligned_alloc(huge_page, size)), size};
    if (!bytes.data()) throw std::bad_alloc{};
    madvise(bytes.data(), size, MADV_HUGEPAGE);
    std::memset(bytes.data(), 1, size);
}

std::span<std::byte> arena(unsigned index, std::uint64_t size) {
    static std::map<unsigned, std::optional<HugeMemory>> arenas;
    std::optional<HugeMemory>& area = arenas[index];
    if (!area || area->bytes.size() < size) area.emplace(std::max(size, total_bytes + (2 << 20)));
    return area->bytes;
}

FrameRing::FrameRing(const Workload& workload)
    : faults_{workload.faults},
      cold_{workload.cold},
      stride_(workload.size <= 1900 ? 2368 : 4672),
      memory_((size + 1) * stride_),
      frames_(size) {
    for (StreamConfig stream : workload.configure()) {
        stream.qkey += faults_ == Faults::wrong_qkey;
        senders_.emplace_back(stream, send::TrafficOptions{.sizes = {workload.size * workload.packets_per_message},
                                                           .ipv6 = workload.ipv6});
    }
}

std::span<const wire::Frame> FrameRing::refill() {
    std::array<std::uint64_t, size> order{};
    for (std::uint64_t& number : order) {
        next_ += faults_ == Faults::loss && random_() % 100 == 0;
        number = next_++;
    }
    // Groups of up to 32, which do not end where bursts do.
    for (std::size_t begin = 0, end = 0; faults_ == Faults::reordering && end < size; begin = end) {
        end = std::min(begin + 1 + random_() % 32, size);
        std::shuffle(order.begin() + begin, order.begin() + end, random_);
    }
    std::uint8_t* out = reinterpret_cast<std::uint8_t*>(memory_.bytes.data()) + 256;
    for (std::size_t i = 0; i < size; ++i, out += stride_) {
        frames_[i] = {out, senders_[order[i] % senders_.size()].build(out, order[i] / senders_.size())};
        if (faults_ == Faults::bad_icrc) out[frames_[i].size - 1] ^= 1;
    }
    // Some frames take longer to build than others, and must not be the colder for that.
    for (const wire::Frame& frame : frames_)
        for (std::size_t at = 0; at < frame.size + 63; at += 64)
            cold_ ? evict(frame.data + at) : touch(frame.data + at);
    return frames_;
}

Contender::Contender(const Workload& workload, unsigned arena_index, pipeline::Crew* crew)
    : faults_{workload.faults},
      burst_{crew ? dpdk::crew_burst_size : dpdk::burst_size},
      streams_{workload.configure()} {
    const std::uint64_t bytes = streams_[0].buffer_bytes(), stride = bytes + -bytes % 64;
    std::byte* memory = arena(arena_index, stride * streams_[0].buffers * streams_.size()).data();
    pipeline::Setup setup{.kernel = &kernels::choose(workload.kernel)};
    for (const StreamConfig& stream : streams_) {
        Queue& queue = queues_.emplace_back();
        for (unsigned i = 0; i < stream.buffers; ++i, memory += stride)
            queue.free.push_back(&queue.states.emplace_back(stream, std::span{memory, bytes}));
        setup.streams.push_back({&stream, &queue, crew});
    }
    pipeline_ = std::make_unique<pipeline::Pipeline>(std::move(setup));
}

void Contender::receive(std::span<const wire::Frame> frames) {
    for (std::size_t at = 0; at < frames.size(); at += burst_)
        pipeline_->process(frames.subspan(at, std::min(burst_, frames.size() - at)),
                           now_ += std::chrono::microseconds{3});
    pipeline_->advance(now_);
}

void Contender::recycle() {
    for (Queue& queue : queues_) queue.recycle();
}

bool Contender::received_all() const {
    const Ledger ledger = pipeline_->ledger();
    const std::uint64_t as_expected = faults_ == Faults::bad_icrc     ? ledger[Drop::bad_icrc]
                                      : faults_ == Faults::wrong_qkey ? ledger[Drop::wrong_qkey]
                                                                      : ledger.accepted;
    return ledger.frames > 0 && as_expected == ledger.frames;
}

placement::BufferState* Contender::Queue::acquire() noexcept {
    if (free.empty()) recycle();
    if (free.empty()) return nullptr;
    placement::BufferState* buffer = free.front();
    free.pop_front();
    return buffer;
}

void Contender::Queue::recycle() {
    for (; !full.empty(); full.pop_front()) {
        full.front()->recycle();
        free.push_back(full.front());
    }
}

double quantile(std::vector<double> values, double fraction) {
    const auto nth = values.begin() + static_cast<std::ptrdiff_t>(fraction * (values.size() - 1));
    std::nth_element(values.begin(), nth, values.end());
    return *nth;
}

double Turns::mpps(const std::string& name, std::size_t frames) const {
    return frames / quantile(seconds_.at(name), 0.5) / 1e6;
}

double Turns::ratio(const std::string& name, const std::string& other) const {
    std::vector<double> ratios = seconds_.at(other);
    for (std::size_t i = 0; i < ratios.size(); ++i) ratios[i] /= seconds_.at(name)[i];
    return quantile(ratios, 0.5);
}

}  // namespace rocerx::bench
