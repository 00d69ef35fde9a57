// Gives each frame of a capture its final verdict, in words.
#pragma once

#include <exception>
#include <functional>
#include <unordered_map>
#include <vector>

#include "diagnose/explainer.hpp"

namespace rocerx::app {

/// What is kept of a frame until its verdict is final.
struct FrameFacts {
    struct Packet {
        std::uint32_t qpn, psn, length;
        std::uint8_t opcode;
        std::uint8_t notes;  ///< a bit for each of diagnose::hardware_notes
    };

    std::uint64_t number;
    const StreamConfig* stream;
    bool control;
    std::optional<Packet> packet;
};

class Judge final : public pipeline::Tap {
public:
    /// Called once for each frame, not always in order. The fault is null unless the frame is dropped.
    using Ruling = std::function<void(const FrameFacts&, const diagnose::Fault*)>;

    /// With no streams, only the checks that need none can fail.
    Judge(const Config& config, Ruling ruling);

    void learn(const diagnose::Headers& packet) noexcept { explainer_.learn(packet); }
    void observe(const wire::Frame& frame, const pipeline::Verdict& verdict) noexcept override;
    void abandoned(const StreamConfig& stream, std::uint64_t packets, Drop reason) noexcept override;

    /// Throws what a ruling threw, which could not pass through the pipeline.
    void rethrow() const;

private:
    void rule(const wire::Frame& frame, const pipeline::Verdict& verdict);
    void end_message(const StreamConfig& stream, const diagnose::Fault* fault);
    template <class Action>
    void guarded(const Action& action) noexcept;

    bool has_streams_;
    Ruling ruling_;
    diagnose::Explainer explainer_;
    /// Accepted packets whose message may yet be abandoned.
    std::unordered_map<const StreamConfig*, std::vector<FrameFacts>> open_;
    std::exception_ptr failure_;
};

}  // namespace rocerx::app
