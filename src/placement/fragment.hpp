// What a transport hands to placement, and what placement answers.
#pragma once

#include "wire/packet.hpp"

namespace rocerx::placement {

/// One packet's share of a message. Its length has been checked against the stream's.
struct Fragment {
    const wire::Packet& packet;
    const std::uint8_t* data;
    std::uint32_t size;
    std::uint64_t offset;   ///< in its message
    std::uint64_t address;  ///< WRITE: of the message, from the start of the region
    bool first, last;
    Time time;
    bool flagged = false;  ///< its ICRC is wrong, and the stream delivers it all the same
};

/// Where a fragment goes when nothing else has to happen first. The bytes there are not yet present, so they may be
/// written before the ICRC is known.
struct Target {
    std::uint8_t* to = nullptr;  ///< null: the fragment needs the slow way
    std::int64_t position = 0;   ///< for placement by sequence
    bool in_order = true;
};

/// Packets that a kernel has placed in a streak: in order and back to back, in messages of one length.
struct Stretch {
    std::uint32_t packets;
    std::uint32_t begun, ended;  ///< messages
    std::uint32_t open_packets;  ///< of the message that is open now
    std::uint32_t last_size;     ///< of the last packet
    std::uint64_t bytes;
    Time time;  ///< of the last packet
};

/// What each message of a streak is like.
struct Cycle {
    std::uint32_t packets;
    std::uint32_t length;
    std::uint32_t payload_offset;  ///< in its first frame
};

/// The most fragments whose places are forecast before the first of them is committed.
inline constexpr std::size_t max_forecasts = 512;

/// Whether a message's first packet can be taken at its word.
enum class Suspicion : std::uint8_t {
    none,
    doubtful,  ///< it fits, but would also fit a restart
    conflict,  ///< it is a stray, unless more packets confirm a jump or a restart
};

/// How long a stream has been silent.
enum class Silence : std::uint8_t {
    linger,  ///< a moment: stop waiting for what would have followed at once
    pause,   ///< `acquisition_gap`
    timeout,
};

}  // namespace rocerx::placement
