// What the fuzz targets share.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <span>
#include <string>

#include "diagnose/survey.hpp"
#include "pipeline/pipeline.hpp"

namespace rocerx::fuzz {

inline void require(bool holds) {
    if (!holds) std::abort();
}

/// Takes frames as `inspect` does: through a pipeline with no streams, into a survey that explains every drop.
class Inspector : pipeline::Tap {
public:
    Inspector()
        : pipeline_{{.port = port(), .mac = MacAddress{2}, .answer_neighbours = true, .tap = this, .tap_all = true}} {}

    void take(std::span<const wire::Frame> frames) {
        pipeline_.process(frames, Time{1});
        frames_ += frames.size();
        const Ledger ledger = pipeline_.ledger();
        require(ledger.frames == frames_ && frames_ == ledger.accepted + ledger.control + ledger.total_dropped());
    }
    std::string summary() const { return survey_.to_text(); }

private:
    static PortConfig port() {
        return {.ip = {IpAddress::parse("192.0.2.2").value(), IpAddress::parse("2001:db8::2").value()}};
    }

    void observe(const wire::Frame& frame, const pipeline::Verdict& verdict) noexcept override {
        if (const auto packet = diagnose::read_headers(frame)) survey_.add(frame, *packet);
        if (verdict.outcome == pipeline::Outcome::dropped)
            survey_.add(explainer().explain(frame, verdict), frame.number);
    }

    // Its tables take long to make.
    static diagnose::Explainer& explainer() {
        static diagnose::Explainer shared{Config{}};
        return shared;
    }

    diagnose::Survey survey_;
    pipeline::Pipeline pipeline_;
    std::uint64_t frames_ = 0;
};

}  // namespace rocerx::fuzz
