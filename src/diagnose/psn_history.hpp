// How one flow's PSN behaves, in constant memory.
#pragma once

#include <bitset>
#include <optional>
#include <string>

#include "wire/psn.hpp"

namespace rocerx::diagnose {

class PsnHistory {
public:
    /// A `reliable` sender that goes back is repeating itself; another has begun again.
    void add(wire::Psn psn, bool reliable, std::uint64_t frame) noexcept;

    /// The next PSN may be any: packets were not shown to us, or a READ took several PSNs.
    void lose_track() noexcept { tracking_ = false; }

    bool is_next(wire::Psn psn) const noexcept { return psn == newest_ + 1; }
    bool is_constant() const noexcept { return packets > 1 && !changed_; }
    /// Often enough for the PSN to place the data.
    bool counts() const noexcept { return (repeats + strays) * 2 < packets; }
    /// The most PSNs covered without a restart or a jump.
    std::uint64_t longest_run() const noexcept { return std::max(longest_run_, run_); }

    std::string to_text() const;

    std::uint64_t packets = 0, gaps = 0, missing = 0, reordered = 0, repeats = 0, strays = 0;
    std::uint64_t restarts = 0, jumps = 0, wraps = 0;
    std::uint64_t first_gap_frame = 0;
    wire::Psn first, restart;  ///< `restart`: where the latest one began

private:
    static constexpr std::int32_t window = 4096;

    void begin_run(wire::Psn psn) noexcept;
    void advance(std::int32_t step, std::uint64_t frame) noexcept;
    bool fills_gap(wire::Psn psn) noexcept;

    wire::Psn newest_;
    std::bitset<window> absent_;        ///< of the PSNs up to the newest, by their low bits
    std::optional<wire::Psn> outlier_;  ///< the last packet, if it was counted as a repeat or a stray
    std::uint64_t run_ = 0, longest_run_ = 0;
    bool tracking_ = false, changed_ = false;
};

}  // namespace rocerx::diagnose
