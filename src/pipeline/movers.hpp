// The two ways in which a packet's ICRC and copy get done. Stream::receive says what a mover is asked.
#pragma once

#include "pipeline/crew.hpp"
#include "placement/outlet.hpp"

namespace rocerx::pipeline {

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
        return !check || kernel.icrc(packet.covered()) == packet.icrc();
    }

    void give_up() const noexcept {}
};

/// Uses what a crew has done ahead. Its copies count until anything happens that the forecast did not foresee.
struct CrewMover {
    const Crew& crew;
    std::size_t job = 0;
    bool as_forecast = true;

    bool move(placement::Outlet& outlet, std::uint8_t* to, const placement::Fragment& fragment, bool check) noexcept {
        if (!holds(fragment.packet, check)) return false;
        const Crew::Job& done = crew.job(job);
        if (as_forecast && done.to == to && done.from == fragment.data && done.size == fragment.size) return true;
        // The crew's copies lie in rising order, so one that ends below the last that was used overwrites none.
        as_forecast &= !done.to && to + fragment.size <= used_end();
        outlet.copy(to, fragment.data, fragment.size);
        return true;
    }

    bool icrc_holds(const wire::Packet& packet, bool check = true) noexcept {
        give_up();
        return holds(packet, check);
    }

    void give_up() noexcept { as_forecast = false; }

private:
    bool holds(const wire::Packet& packet, bool check) const noexcept {
        return !check || crew.icrc(job) == packet.icrc();
    }
    const std::uint8_t* used_end() const noexcept {
        for (std::size_t before = job; before-- > 0;)
            if (crew.job(before).to) return crew.job(before).to + crew.job(before).size;
        return nullptr;
    }
};

}  // namespace rocerx::pipeline
