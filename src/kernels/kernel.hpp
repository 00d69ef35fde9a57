// The two things done to every payload byte, the ICRC and the copy, in the best form that this CPU runs.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace rocerx::kernels {

/// Kernels load whole vectors, so this many bytes before and after a frame must be readable.
inline constexpr std::size_t slack = 64;

/// An Ethernet frame as a source hands it over.
struct Frame {
    const std::uint8_t* data = nullptr;  ///< with `slack` readable bytes on either side
    std::uint32_t size = 0;
    std::uint32_t stripped_tag = 0;   ///< the TCI that the NIC took out of the frame, or 0
    std::uint64_t number = 0;         ///< the source's own label, handed back with the verdict
    std::chrono::nanoseconds time{};  ///< when it arrived; 0: at the time of its burst
};

/// No IP packet is longer.
inline constexpr std::size_t max_covered = 40 + 65535;

/// The bytes that an ICRC covers: from the first IP byte through the pad. The BTH follows a 20- or 40-byte IP header
/// and UDP, so there are at least 40 or 60 of them, and at most `max_covered`.
struct Covered {
    const std::uint8_t* ip;
    std::uint32_t size;
    bool ipv6;
};

/// The tail of the last copy, held back so that the next copy can stream it out as part of a whole cache line.
/// A copy that does not start at `end` writes it out first. No byte outside a copy's destination is ever written.
struct Carry {
    alignas(64) std::uint8_t line[64]{};  ///< the cache line that `end` lies in, valid up to there
    std::uint8_t* end = nullptr;          ///< where the last copy ended; null: nothing is held
};

/// How many frames of a size to prefetch ahead: about 4 kB, which hides the wait where a NIC writes to memory rather
/// than to the cache.
[[gnu::always_inline]] constexpr std::size_t frames_ahead(std::uint32_t size) noexcept {
    return size < 512 ? 8 : size < 1536 ? 4 : 2;
}

struct Offsets;
struct Shape;
struct Streak;

/// How far beyond its last frame Kernel::follow_many looks into its list of streaks.
inline constexpr std::size_t streaks_ahead = 4;

struct Kernel {
    std::string_view name;
    /// The ICRC as a little-endian load from the wire gives it.
    std::uint32_t (*icrc)(Covered covered);
    /// Copies, with streaming stores where the CPU has them. `from` lies in a frame; `size` may be 0.
    void (*copy)(std::uint8_t* to, const std::uint8_t* from, std::size_t size, Carry& carry);
    /// Both in one pass; the bytes to copy lie within `covered`. Meanwhile it may prefetch as many bytes as are covered
    /// from `next` on: pass a frame that follows, or this one if none does. They need not be readable.
    std::uint32_t (*icrc_and_copy)(Covered covered, std::uint8_t* to, const std::uint8_t* from, std::size_t size,
                                   Carry& carry, const std::uint8_t* next);
    /// Takes frames for as long as they continue their streak, and returns how many. `follow` has one streak for all,
    /// and `follow_many` one for each. A kernel whose copies leave nothing in a Carry has none of these three.
    using Follow = std::size_t (*)(Streak* const* streaks, const Frame* frames, std::size_t count,
                                   std::chrono::nanoseconds now);
    Follow follow, follow_many;
    void (*prepare)(Shape& shape, const Offsets& offsets);
};

/// Writes out what `carry` holds.
void flush(Carry& carry) noexcept;

/// Makes this thread's streaming stores visible before its later stores.
void fence() noexcept;

/// For a loop that waits for another thread: leaves the core to its sibling for a moment.
void relax() noexcept;

/// The kernels that this CPU can run, fastest first.
std::span<const Kernel* const> available();

/// The kernel of that name, or the fastest for an empty one. Throws ConfigError, listing the choices.
const Kernel& choose(std::string_view name = {});

}  // namespace rocerx::kernels
