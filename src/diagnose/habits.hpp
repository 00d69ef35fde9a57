// A sender's mistakes that no single packet shows.
#pragma once

#include <array>

#include "diagnose/headers.hpp"

namespace rocerx::diagnose {

/// Remembers the last few packets to each of 256 groups of QPNs.
class Habits {
public:
    /// Takes the packets in order. Running ahead of the questions lets a habit's first packets be recognised too.
    void learn(const Headers& packet) noexcept {
        if (!packet.whole || !packet.is_data()) return;
        Recent& recent = recent_[packet.qpn() % recent_.size()];
        const bool same_qp = packet.qpn() == recent.qpn, same_icrc = packet.icrc() == recent.icrc;
        const std::int32_t step = packet.psn() - recent.psn;
        recent.same_icrc_run = same_qp && same_icrc && step == 1 ? recent.same_icrc_run + 1 : 0;
        recent.same_psn_run = same_qp && !same_icrc && step == 0 ? recent.same_psn_run + 1 : 0;
        recent.qpn = packet.qpn(), recent.psn = packet.psn(), recent.icrc = packet.icrc();
        if (recent.same_icrc_run >= proof) recent.constant_icrc = recent.icrc;
        if (recent.same_psn_run >= proof) recent.constant_psn = recent.psn;
    }

    /// The packet's ICRC is one of the usual placeholders, or stays the same while the PSN counts.
    bool has_constant_icrc(const Headers& packet) const noexcept {
        for (std::uint32_t placeholder : {0U, 0xffffffffU, 0xdeadbeefU, 0x12345678U})
            if (packet.icrc() == placeholder || packet.icrc() == __builtin_bswap32(placeholder)) return true;
        return recent_[packet.qpn() % recent_.size()].constant_icrc == packet.icrc();
    }

    /// The packet's PSN stays the same while the contents change.
    bool has_constant_psn(const Headers& packet) const noexcept {
        return recent_[packet.qpn() % recent_.size()].constant_psn == packet.psn();
    }

private:
    static constexpr std::uint64_t proof = 2;  ///< steps; one flipped bit can fake the first

    struct Recent {
        std::uint32_t qpn = ~0U, icrc = 0;
        wire::Psn psn;
        std::uint64_t same_icrc_run = 0, same_psn_run = 0;
        std::optional<std::uint32_t> constant_icrc;
        std::optional<wire::Psn> constant_psn;
    };
    std::array<Recent, 256> recent_{};
};

}  // namespace rocerx::diagnose
