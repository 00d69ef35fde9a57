// Packets that are set aside until those that follow show whether they are strays, or a jump or restart.
#pragma once

#include <memory>
#include <vector>

#include "placement/fragment.hpp"
#include "placement/keys.hpp"

namespace rocerx::pipeline {

struct Suspect {
    wire::Frame frame;
    wire::Packet packet;
    placement::Key key;  ///< of its message
    placement::Suspicion suspicion;
    bool flagged;
    std::uint32_t age = 0;  ///< ordinary packets since
};

/// The suspects that are near one another, and from one sender.
struct Group {
    std::size_t size = 0;
    bool conflicts = false;
    placement::Key lowest = 0;
};

class Suspects {
public:
    static constexpr std::size_t capacity = 8;

    explicit Suspects(const StreamConfig& config);

    bool empty() const noexcept { return list_.empty(); }
    bool full() const noexcept { return list_.size() == capacity; }
    std::span<Suspect> all() noexcept { return list_; }

    bool is_near(const Suspect& suspect, placement::Key key, const Sender& sender) const noexcept;
    bool lies_beyond(const Suspect& suspect, placement::Key key) const noexcept {
        return keys_.distance(key, suspect.key) > 0;
    }
    Group around(placement::Key key, const Sender& sender) const noexcept;
    /// Whether so many packets in a row are no accident.
    bool confirms(Group group) const noexcept { return group.conflicts && group.size >= enough_; }
    /// The size of the group, with a conflict in it, whose last packet came just before `key`; else 0.
    std::size_t conflicts_leading_to(placement::Key key, const Sender& sender) const noexcept;
    /// The suspect that begins the same message.
    const Suspect* find(placement::Key key, const Sender& sender) const noexcept;
    /// The suspect that a Middle or Last packet continues.
    const Suspect* find_before(const wire::Packet& packet) const noexcept;

    /// Keeps a copy of the frame. The list is not full.
    void add(Suspect suspect) noexcept;

    /// Removes the chosen suspects, oldest first, and hands each to `settle`.
    template <class Choose, class Settle>
    void release(Choose chosen, Settle settle) noexcept {
        for (auto suspect = list_.begin(); suspect != list_.end();) {
            if (!chosen(*suspect)) {
                ++suspect;
                continue;
            }
            settle(*suspect);
            free_.push_back(const_cast<std::uint8_t*>(suspect->frame.data));
            suspect = list_.erase(suspect);
        }
    }

private:
    std::vector<Suspect> list_;
    placement::Keys keys_;
    std::int64_t nearness_;
    std::size_t enough_, frame_room_;
    std::unique_ptr<std::uint8_t[]> storage_;
    std::vector<std::uint8_t*> free_;
};

}  // namespace rocerx::pipeline
