// The pipelines of `recv --pcap` with every check and no copy, so that their buffers need no memory.
#pragma once

#include <memory>
#include <vector>

#include "pipeline/setup.hpp"
#include "receiver/player.hpp"

namespace rocerx::app {

class DryRun {
public:
    /// The tap sees every frame. Both must outlive the run.
    DryRun(const Config& config, pipeline::Tap& tap);
    ~DryRun();

    void play(const wire::Frame& frame) { player_->play(frame); }
    /// Settles every frame, and returns the counters.
    Statistics finish();

private:
    class HollowBuffers;

    const Config& config_;
    std::shared_ptr<std::byte> memory_;  ///< stands for every buffer, and is hardly ever touched
    std::vector<std::unique_ptr<HollowBuffers>> queues_;
    std::unique_ptr<receiver::Player> player_;
};

}  // namespace rocerx::app
