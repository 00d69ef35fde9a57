#include "pipeline/suspects.hpp"

namespace rocerx::pipeline {

using placement::Key;

Suspects::Suspects(const StreamConfig& config) : keys_{config} {
    const bool slots = config.layout() == Layout::slots;
    const std::int64_t quarter_range = std::int64_t{1} << (keys_.bits() - 2);
    nearness_ = std::min(std::max<std::int64_t>(config.reorder_window, 4 * keys_.stride()), quarter_range);
    enough_ = slots && config.messages_per_buffer * placement::packets_per_message(config) <= 2 ? 2 : 3;

    const std::uint64_t payload = slots ? config.message_size + config.counter.strip + 3 : config.path_mtu + 3;
    frame_room_ = wire::max_frame_size - wire::max_payload + std::min<std::uint64_t>(payload, wire::max_payload + 3);
    storage_.reset(new std::uint8_t[capacity * frame_room_ + 2 * kernels::slack]);
    list_.reserve(capacity);
    for (std::size_t i = 0; i < capacity; ++i) free_.push_back(&storage_[kernels::slack + i * frame_room_]);
}

bool Suspects::is_near(const Suspect& suspect, Key key, const Sender& sender) const noexcept {
    const std::int64_t distance = keys_.distance(key, suspect.key);
    return distance >= -nearness_ && distance <= nearness_ && suspect.packet.sender() == sender;
}

Group Suspects::around(Key key, const Sender& sender) const noexcept {
    Group group{.lowest = key};
    for (const Suspect& suspect : list_) {
        if (!is_near(suspect, key, sender)) continue;
        ++group.size;
        group.conflicts |= suspect.suspicion == placement::Suspicion::conflict;
        if (keys_.distance(group.lowest, suspect.key) < 0) group.lowest = suspect.key;
    }
    return group;
}

std::size_t Suspects::conflicts_leading_to(Key key, const Sender& sender) const noexcept {
    if (list_.empty() || list_.back().age || keys_.distance(list_.back().key, key) != keys_.stride()) return 0;
    const Group group = around(key, sender);
    return group.conflicts ? group.size : 0;
}

const Suspect* Suspects::find(Key key, const Sender& sender) const noexcept {
    for (const Suspect& suspect : list_)
        if (suspect.key == key && suspect.packet.sender() == sender) return &suspect;
    return nullptr;
}

const Suspect* Suspects::find_before(const wire::Packet& packet) const noexcept {
    if (list_.empty()) return nullptr;
    const wire::Packet& newest = list_.back().packet;
    const bool continued = !newest.op.last && newest.psn() + 1 == packet.psn() && newest.sender() == packet.sender();
    const bool fits = packet.ip + packet.covered_size - packet.bth <= newest.ip + newest.covered_size + 4 - newest.bth;
    return continued && fits ? &list_.back() : nullptr;
}

void Suspects::add(Suspect suspect) noexcept {
    std::uint8_t* copy = free_.back();
    free_.pop_back();
    // Only what trails the ICRC can be cut off.
    suspect.frame.size = std::min<std::size_t>(suspect.frame.size, frame_room_);
    const std::uint8_t* original = std::exchange(suspect.frame.data, copy);
    std::memcpy(copy, original, suspect.frame.size);
    for (auto* pointer : {&suspect.packet.ip, &suspect.packet.bth, &suspect.packet.payload})
        *pointer = copy + (*pointer - original);
    list_.push_back(suspect);
}

}  // namespace rocerx::pipeline
