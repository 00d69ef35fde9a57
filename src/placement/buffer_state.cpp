#include "placement/buffer_state.hpp"

#include <algorithm>
#include <cstring>

namespace rocerx::placement {
namespace {

/// How many of each record a buffer has room for.
struct Capacities {
    std::uint64_t slots = 0, messages = 0, ranges = 0, notes = 0, holes = 0;

    explicit Capacities(const StreamConfig& config) {
        const std::uint64_t size = config.buffer_size;
        if (config.layout() == Layout::slots) {
            slots = config.messages_per_buffer;
            notes = std::min(slots, std::clamp<std::uint64_t>(slots / 32, 64, 1 << 14));
            holes = std::min(slots, slots / 2 + 1 + 2 * notes);
            return;
        }
        messages = std::min(size + 16, std::clamp<std::uint64_t>(size / 128, 1024, 1 << 20));
        if (config.layout() == Layout::region) {
            ranges = std::clamp<std::uint64_t>(size / 2048, 256, 1 << 16);
            notes = ranges / 4;
            holes = ranges + 1 + 2 * notes;
        }
    }
};

}  // namespace

BufferState::BufferState(const StreamConfig& config, std::span<std::byte> memory)
    : slots{Capacities{config}.slots},
      contents{memory,
               {.layout = config.layout(), .message_size = config.message_size},
               {},
               resident_list<Message>(Capacities{config}.messages)},
      ranges{Capacities{config}.ranges},
      notes{Capacities{config}.notes},
      memory_{memory} {}

std::uint64_t BufferState::metadata_bytes(const StreamConfig& config) {
    const Capacities room{config};
    return sizeof(BufferState) + room.slots / 8 + room.messages * sizeof(Message) + room.ranges * sizeof(Range) +
           (room.notes + room.holes) * sizeof(Hole);
}

void BufferState::seal() {
    const std::uint64_t unit = std::max<std::uint64_t>(info().message_size, 1);
    const auto list = [&](Range gap) {
        notes.explain(gap, contents.missing);
        std::memset(data() + gap.begin * unit, 0, (gap.end - gap.begin) * unit);
    };
    if (info().layout == Layout::slots && info().messages * unit == memory_.size()) return;
    notes.sort();
    if (info().layout == Layout::slots) {
        for (Range gap = slots.next_gap(0); gap.begin < gap.end; gap = slots.next_gap(gap.end)) list(gap);
    } else if (info().layout == Layout::region) {
        std::uint64_t position = 0;
        for (const Range& present : ranges.all()) list({std::exchange(position, present.end), present.begin});
        list({position, contents.bytes.size()});
    }
}

void BufferState::recycle() noexcept {
    contents.bytes = memory_;
    contents.info = {.layout = info().layout, .message_size = info().message_size};
    contents.missing.clear();
    contents.messages.clear();
    slots.clear();
    ranges.clear();
    notes.clear();
}

}  // namespace rocerx::placement
