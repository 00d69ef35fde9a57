// Turns the pipeline's verdict on a frame into the field at fault, its value and the value expected.
#pragma once

#include <string>
#include <vector>

#include "diagnose/fault.hpp"
#include "diagnose/habits.hpp"
#include "diagnose/icrc_forensics.hpp"
#include "pipeline/setup.hpp"

namespace rocerx::diagnose {

class Explainer {
public:
    explicit Explainer(const Config& config);

    /// See Habits::learn().
    void learn(const Headers& packet) noexcept { habits_.learn(packet); }

    /// For a dropped frame. The fault refers to this object and to the verdict's stream.
    Fault explain(const wire::Frame& frame, const pipeline::Verdict& verdict);

    /// For the packets that Tap::abandoned() speaks of.
    static Fault abandoned(const StreamConfig& stream, Drop reason);

private:
    Finding find(const wire::Frame& frame, const pipeline::Verdict& verdict);
    Finding bad_icrc(const wire::Frame& frame, const Headers& packet);
    Finding unknown_qp(const Headers& packet) const;

    std::vector<std::uint32_t> qpns_;
    std::string expected_ports_, expected_addresses_, expected_qpns_;
    Habits habits_;
    IcrcForensics forensics_;
};

}  // namespace rocerx::diagnose
