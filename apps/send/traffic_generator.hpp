// The frames of several streams on one link, in turn and at a given rate. Time is handed in, from 0.
#pragma once

#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include "traffic_source.hpp"

namespace rocerx::send {

struct GeneratorOptions {
    double gigabits_per_second = 0;  ///< on the wire, with preamble, FCS and gap; 0: no limit
    Time catch_up{1};                ///< how much lost time a burst may make up for
    std::function<void(const Traffic&, const Position&, Fault)> on_fault;
};

struct Totals {
    std::uint64_t frames = 0, wire_bytes = 0;
};

class Generator {
public:
    static constexpr std::size_t max_burst = 64;

    explicit Generator(std::vector<Source> sources, GeneratorOptions options = {});

    /// Builds the frames that are due into the first of `frames`, and returns their sizes, valid until the next call.
    /// Each needs room for Traffic::max_frame_size(), and kernels::slack on either side. Throws Error when RC gives up.
    std::span<const std::uint32_t> fill(std::span<std::uint8_t* const> frames, Time now);
    /// Takes any frame that arrived. Throws Error when RC gives up.
    void receive(const wire::Frame& frame, Time now);

    /// Nothing is due before this time, unless a frame arrives.
    Time wake() const noexcept;
    bool done() const noexcept;
    /// When the last frame has left the wire, at the rate that was asked for.
    Time link_free() const noexcept { return Time{std::llround(link_free_)}; }

    std::span<const Source> sources() const noexcept { return sources_; }
    const Totals& totals() const noexcept { return totals_; }

private:
    std::size_t take_turns(std::span<std::uint8_t* const> frames, Time now);
    /// Returns the frame's size, or 0 if the fault keeps it from being sent.
    std::uint32_t build_faulty(std::uint8_t* frame, const Traffic& traffic, const Transmission& turn) const;

    std::vector<Source> sources_;
    GeneratorOptions options_;
    const kernels::Kernel* kernel_ = &kernels::choose();
    std::size_t turn_ = 0;
    double nanoseconds_per_byte_, link_free_ = 0;
    std::uint32_t longest_frame_ = 0;
    Totals totals_;
    std::array<std::uint32_t, max_burst> sizes_{};
};

}  // namespace rocerx::send
