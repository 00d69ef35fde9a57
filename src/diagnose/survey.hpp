// All that is said of some traffic: its flows, its faults by kind, and what hardware may refuse.
#pragma once

#include <map>
#include <string>

#include "diagnose/explainer.hpp"
#include "diagnose/flow_summary.hpp"
#include "diagnose/hardware_notes.hpp"

namespace rocerx::diagnose {

/// The packet passed the checks that need no stream, its ICRC's among them.
inline bool only_lacks_stream(const pipeline::Verdict& verdict) noexcept {
    return verdict.outcome == pipeline::Outcome::dropped && verdict.reason == Drop::unknown_qp;
}

/// The verdict of a pipeline with no streams, as a listener means it: a packet that only lacks a stream is fine.
pipeline::Verdict without_streams(const wire::Frame& frame, pipeline::Verdict verdict) noexcept;

/// Takes bounded memory.
class Survey {
public:
    /// Takes every packet, in order. `icrc_was_right` is for a frame that was checked and then cut.
    void add(const wire::Frame& frame, const Headers& packet, bool icrc_was_right = false);
    void add(const Fault& fault, std::uint64_t frame);

    /// See FlowSummary::note_break().
    void note_break() noexcept { flows_.note_break(); }

    const FlowSummary& flows() const noexcept { return flows_; }

    /// Needs the faults' Explainer and streams.
    std::string to_text() const;

private:
    static constexpr std::size_t max_kinds = 1024;

    struct Tally {
        std::uint64_t count = 0, first_frame = 0;
        std::string to_text() const;
    };
    struct FaultGroup : Tally {
        Fault first;
    };

    std::string faults_text() const;
    std::string notes_text() const;

    FlowSummary flows_;
    std::map<decltype(Fault{}.kind()), FaultGroup> faults_;
    std::uint64_t ungrouped_ = 0;
    std::array<Tally, hardware_notes.size()> notes_{};
};

}  // namespace rocerx::diagnose
