// One buffer of a stream's pool, and the queue through which it changes hands.
#pragma once

#include <rocerx/buffer.hpp>
#include <rocerx/config.hpp>
#include <span>
#include <vector>

#include "placement/presence.hpp"

namespace rocerx::placement {

/// A buffer's memory and the record of what is in it. It belongs to one thread at a time: the lcore fills it, the
/// consumer seals it, and whoever releases it recycles it.
class alignas(64) BufferState {
public:
    /// Ready to be filled. `memory` has config.buffer_bytes().
    BufferState(const StreamConfig& config, std::span<std::byte> memory);

    /// The most that one buffer's records can take.
    static std::uint64_t metadata_bytes(const StreamConfig& config);

    /// Lists and zeroes the holes of a delivered buffer. Too slow for an lcore.
    void seal();

    /// Makes a delivered buffer, sealed or not, ready to be filled again. Too slow for an lcore.
    void recycle() noexcept;

    std::uint8_t* data() const noexcept { return reinterpret_cast<std::uint8_t*>(memory_.data()); }
    BufferInfo& info() noexcept { return contents.info; }
    /// The list never grows on an lcore: a buffer closes once this is false.
    bool can_list_message() const noexcept { return listable_messages() > 0; }
    std::size_t listable_messages() const noexcept { return contents.messages.capacity() - contents.messages.size(); }

    // What each packet changes shares the first cache lines.
    SlotSet slots;  ///< what is present, in slots
    BufferContents contents;
    RangeSet ranges;  ///< what is present, in a WRITE window
    HoleNotes notes;

private:
    std::span<std::byte> memory_;
};

/// Fetches what each packet changes; `buffer` may be null or stale.
inline void prefetch_head(const BufferState* buffer) noexcept {
    const auto address = reinterpret_cast<std::uintptr_t>(buffer);
    for (const unsigned line : {0, 64, 128})
        __builtin_prefetch(reinterpret_cast<const void*>(address + line));  // NOLINT(performance-no-int-to-ptr)
}

/// Where an lcore gets a stream's empty buffers and leaves the filled ones. Neither call may block on a live lcore.
class BufferQueue {
public:
    virtual ~BufferQueue() = default;
    /// An empty buffer, or null while the application holds them all.
    virtual BufferState* acquire() noexcept = 0;
    virtual void deliver(BufferState& buffer) noexcept = 0;
};

}  // namespace rocerx::placement
