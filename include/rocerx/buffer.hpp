#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <rocerx/address.hpp>
#include <rocerx/config.hpp>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace rocerx {

/// Time since the Unix epoch.
using Time = std::chrono::nanoseconds;

/// Why a buffer was delivered.
enum class CloseReason : std::uint8_t {
    full,       ///< nothing more fits
    moved_on,   ///< the sender went on to later data
    restart,    ///< the sender began again
    pause,      ///< `acquisition_gap` passed in silence
    timeout,    ///< `timeout` passed in silence
    immediate,  ///< a WRITE's immediate ended it
    flush,      ///< the application called flush() or resync()
    shutdown,
};

/// Why data is missing, as far as can be known.
enum class HoleCause : std::uint8_t { never_arrived, bad_icrc, no_buffer };

constexpr std::string_view name(CloseReason reason) {
    constexpr std::string_view names[] = {"full",    "moved_on",  "restart", "pause",
                                          "timeout", "immediate", "flush",   "shutdown"};
    return names[static_cast<std::size_t>(reason)];
}

constexpr std::string_view name(HoleCause cause) {
    constexpr std::string_view names[] = {"never_arrived", "bad_icrc", "no_buffer"};
    return names[static_cast<std::size_t>(cause)];
}

/// A zeroed run of slots or, in a WRITE window, of bytes.
struct Hole {
    std::uint64_t first = 0, count = 0;
    HoleCause cause = HoleCause::never_arrived;
    bool operator==(const Hole&) const = default;
};

/// One message of a packed buffer, or one WRITE with an immediate.
struct Message {
    std::uint64_t offset = 0;  ///< in the buffer; for a WRITE, of the part that lies in this buffer
    std::uint32_t length = 0;
    std::optional<std::uint32_t> immediate;
    Sender sender;
};

/// What is known of a buffer as a whole.
struct BufferInfo {
    Layout layout = Layout::slots;
    std::uint64_t message_size = 0;  ///< of a slot; 0 in the other layouts
    std::uint64_t sequence = 0;      ///< from 0; wholly lost buffers show as a skip
    Time first_time{}, last_time{};  ///< when its first and last packet arrived
    std::uint32_t first_psn = 0;     ///< of slot 0 under `placement: psn`, else of the first packet to arrive
    std::uint64_t address = 0;       ///< WRITE: where the sender sees byte 0
    Sender sender;                   ///< of the first packet
    bool several_senders = false;    ///< not all packets came from `sender`
    CloseReason closed = CloseReason::full;
    bool aligned = false;        ///< byte 0 is known to start an acquisition
    std::uint64_t messages = 0;  ///< whole messages in it
    std::uint64_t flagged = 0;   ///< packets in it with a wrong ICRC, under `icrc: flag`
    /// Packets that were lost without leaving a hole, because data is placed in arrival order. Empty: the loss is
    /// unknown, because the PSN does not count.
    std::optional<std::uint64_t> unplaced_loss = 0;
};

/// What a Buffer refers to.
struct BufferContents {
    std::span<std::byte> bytes;
    BufferInfo info;
    std::vector<Hole> missing;
    std::vector<Message> messages;
};

/// A delivered buffer. Its memory goes back to the stream when the last copy of this handle is destroyed, on any
/// thread, and stays valid until then, also after the receiver is gone.
class Buffer {
public:
    explicit Buffer(std::shared_ptr<const BufferContents> contents) noexcept : contents_{std::move(contents)} {}

    /// Payloads only: all of a slot or WRITE buffer, a packed one up to its last byte. The holder may write to it.
    std::span<std::byte> bytes() const noexcept { return contents_->bytes; }
    /// The zeroed holes, in order.
    std::span<const Hole> missing() const noexcept { return contents_->missing; }
    /// The messages of a packed buffer, or the WRITEs that carried an immediate; none for slots.
    std::span<const Message> messages() const noexcept { return contents_->messages; }
    const BufferInfo& info() const noexcept { return contents_->info; }

private:
    std::shared_ptr<const BufferContents> contents_;
};

}  // namespace rocerx
