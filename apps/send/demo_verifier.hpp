// Compares delivered buffers with what was sent. It knows the seed, and nothing else of the sender's.
#pragma once

#include <optional>
#include <rocerx/buffer.hpp>
#include <string>
#include <vector>

#include "traffic_faults.hpp"

namespace rocerx::send {

/// For a stream of single-packet slots whose sender starts with message 0 and never retransmits.
class Verifier {
public:
    Verifier(const StreamConfig& stream, const FaultOptions& faults);

    /// Checks every byte and every hole of the next acquisition's buffer. Throws Error, naming the first mismatch.
    void check(const Buffer& buffer);

private:
    /// A Hole for each slot that must be missing.
    std::vector<Hole> expected_holes();
    void check_bytes(const Buffer& buffer, const std::vector<Hole>& holes) const;
    [[noreturn]] void fail(const std::string& problem) const;

    std::uint32_t qpn_;
    std::uint64_t slot_size_, slots_, acquisition_ = 0;
    FaultSequence faults_;
};

}  // namespace rocerx::send
