// Copies of frames on their way from one lcore to one reader, without a lock.
#pragma once

#include <atomic>
#include <cstring>
#include <vector>

#include "pipeline/setup.hpp"

namespace rocerx::diagnose {

struct QueuedFrame {
    wire::Frame frame;
    pipeline::Verdict verdict;
    bool explain = false, capture = false;  ///< what it is wanted for, beside the summary
    bool after_overflow = false;            ///< frames ahead of it found no room
};

class FrameQueue {
public:
    /// `bytes` is a power of two. Every page is touched here, so that push() faults on none.
    explicit FrameQueue(std::size_t bytes) : size_{bytes}, lines_((bytes + record_size(max_frame)) / sizeof(Line)) {}

    /// Copies the frame's bytes, up to 64 KiB of them; false if there is no room. The lcore only.
    bool push(const QueuedFrame& entry) noexcept {
        const std::uint32_t frame_size = std::min(entry.frame.size, max_frame);
        const std::uint64_t head = head_.load(std::memory_order_relaxed), end = head + record_size(frame_size);
        if (end - known_tail_ > size_) known_tail_ = tail_.load(std::memory_order_acquire);
        if (end - known_tail_ > size_) return false;
        auto* copy = new (at(head)) QueuedFrame{entry};
        copy->frame.size = frame_size;
        copy->frame.data =
            static_cast<std::uint8_t*>(std::memcpy(at(head) + header_size, entry.frame.data, frame_size));
        head_.store(end, std::memory_order_release);
        return true;
    }

    /// Appends what is queued, up to `limit` entries. They stay valid until release(). The reader only.
    void peek(std::vector<const QueuedFrame*>& entries, std::size_t limit) {
        const std::uint64_t head = head_.load(std::memory_order_acquire);
        for (; peeked_ != head && limit > 0; --limit) {
            entries.push_back(std::launder(reinterpret_cast<const QueuedFrame*>(at(peeked_))));
            peeked_ += record_size(entries.back()->frame.size);
        }
    }

    void release() noexcept { tail_.store(peeked_, std::memory_order_release); }

private:
    struct alignas(64) Line {
        std::uint8_t bytes[64];
    };
    static constexpr std::uint32_t max_frame = 65536;
    static constexpr std::size_t header_size = 128;  ///< it also is the slack ahead of the frame
    static_assert(sizeof(QueuedFrame) <= header_size && kernels::slack <= header_size);

    static constexpr std::size_t record_size(std::size_t frame_size) {
        return (header_size + frame_size + kernels::slack + sizeof(Line) - 1) / sizeof(Line) * sizeof(Line);
    }

    /// A record is never split: the last before the wrap runs on into the spare room behind `size_`.
    std::uint8_t* at(std::uint64_t position) noexcept {
        return reinterpret_cast<std::uint8_t*>(lines_.data()) + (position & (size_ - 1));
    }

    std::size_t size_;
    std::vector<Line> lines_;
    alignas(64) std::atomic<std::uint64_t> head_{0};
    std::uint64_t known_tail_ = 0;
    alignas(64) std::atomic<std::uint64_t> tail_{0};
    alignas(64) std::uint64_t peeked_ = 0;
};

}  // namespace rocerx::diagnose
