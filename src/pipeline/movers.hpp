// The two ways in which a packet's ICRC and copy get done. Stream::receive says what a mover is asked.
#pragma once

#include "pipeline/crew.hpp"
#include "placement/outlet.hpp"

namespace rocerx::pipeline {

/// The frame to prefetch while the one at `index` is worked on.
[[gnu::always_inline]] inline const std::uint8_t* frame_ahead(std::span<const wire::Frame> frames,
                                                              std::size_t index) noexcept {
    return frames[std::min(index + kernels::frames_ahead(frames[index].size), frames.size() - 1)].data;
}

/// Does them on the spot.
struct DirectMover {
    const kernels::Kernel& kernel;
    const std::uint8_t* next_frame;

    [[gnu::always_inline]] bool move(placement::Outlet& outlet, std::uint8_t* to, const placement::Fragment& fragment,
                                     bool check) const noexcept {
        if (check) [[likely]]
            return outlet.icrc_and_copy(to, fragment, next_frame) == fragment.packet.icrc();
        outlet.copy(to, fragment.data, fragment.size);
        return true;
    }

    bool icrc_holds(const wire::Packet& packet, bool check = true) const noexcept {
        // A copy of nothing, for the sake of fetching the next frame along the way.
        kernels::Carry nowhere;
        nowhere.end = nowhere.line;
        return !check || kernel.icrc_and_copy(packet.covered(), nowhere.end, packet.payload, 0, nowhere, next_frame) ==
                             packet.icrc();
    }

    void give_up() const noexcept {}
};

/// Uses what a crew has done ahead. Its copies count until anything happens that the forecast did not foresee.
struct CrewMover {
    Crew& crew;
    const kernels::Kernel& kernel;
    std::size_t job = 0;
    bool as_forecast = true;
    const std::uint8_t* used_end = nullptr;  ///< of the last of the crew's copies that counted

    [[gnu::always_inline]] bool move(placement::Outlet& outlet, std::uint8_t* to, const placement::Fragment& fragment,
                                     bool check) noexcept {
        const Crew::Job& done = crew.job(job);
        if (!done.covered.ip) [[unlikely]]
            return direct(fragment.packet).move(outlet, to, fragment, check);
        if (check && crew.icrc(job) != fragment.packet.icrc()) [[unlikely]]
            return false;
        if (as_forecast && done.to == to && done.from == fragment.data && done.size == fragment.size) [[likely]] {
            used_end = to + done.size;
            return true;
        }
        // The crew's copies lie in rising order, so one below those already used overwrites none of the rest.
        if (done.to || to + fragment.size > used_end) give_up();
        outlet.copy(to, fragment.data, fragment.size);
        return true;
    }

    bool icrc_holds(const wire::Packet& packet, bool check) noexcept {
        if (!crew.job(job).covered.ip) return direct(packet).icrc_holds(packet, check);
        give_up();
        return !check || crew.icrc(job) == packet.icrc();
    }

    /// Before a packet of the crew's stream does anything unforeseen.
    void give_up() noexcept {
        if (!crew.job(job).covered.ip) return;
        crew.await_all();
        as_forecast = false;
    }

private:
    /// For the packets of other streams.
    DirectMover direct(const wire::Packet& packet) const noexcept { return {kernel, packet.ip}; }
};

}  // namespace rocerx::pipeline
