// What a pipeline is given, and what it reports of each frame.
#pragma once

#include <optional>
#include <rocerx/config.hpp>
#include <rocerx/counters.hpp>
#include <vector>

#include "kernels/kernel.hpp"
#include "placement/buffer_state.hpp"
#include "wire/frame.hpp"

namespace rocerx::pipeline {

class Crew;

enum class Outcome : std::uint8_t { accepted, control, dropped };

struct Verdict {
    Outcome outcome = Outcome::accepted;
    Drop reason = Drop::not_roce;          ///< if dropped
    const StreamConfig* stream = nullptr;  ///< if the frame got as far as one
    /// What the stream's state called for: the PSN or count for `duplicate`, `late` and `out_of_sequence`.
    std::optional<std::uint64_t> expected;
    std::optional<Sender> expected_sender;  ///< the sender that the stream stays with
};

/// Sees frames with their verdicts, on the lcore. A frame that was set aside is shown when it is settled, so out of
/// order.
class Tap {
public:
    virtual ~Tap() = default;
    virtual void observe(const wire::Frame& frame, const Verdict& verdict) noexcept = 0;
    /// The stream's last `packets` accepted packets were of a message that will never end, and count as dropped.
    virtual void abandoned(const StreamConfig& /*stream*/, std::uint64_t /*packets*/, Drop /*reason*/) noexcept {}
};

/// A stream that this pipeline serves.
struct StreamBinding {
    const StreamConfig* config;
    placement::BufferQueue* queue;
    Crew* crew = nullptr;  ///< other lcores that share its ICRC and copy work; at most one crew for a pipeline
};

/// A stream of the same port that another pipeline serves.
struct ForeignStream {
    const StreamConfig* config;
    unsigned owner;  ///< the caller's label for that pipeline
};

/// A frame of the last burst that belongs to a foreign stream. This pipeline has not counted it.
struct Handoff {
    unsigned index;  ///< in the burst
    unsigned owner;
};

/// What the pointers refer to must outlive the pipeline.
struct Setup {
    PortConfig port;
    std::vector<StreamBinding> streams;
    std::vector<ForeignStream> foreign;
    const kernels::Kernel* kernel = &kernels::choose();
    bool copy_with_kernel = false;   ///< also where the buffers are so small that memcpy is faster
    std::optional<MacAddress> mac;   ///< ours; unset: replies come from the address that the frame was sent to
    bool answer_neighbours = false;  ///< ARP, neighbour solicitation and ping, where no kernel shares the port
    bool announce = false;           ///< the port's addresses, periodically; for one pipeline of a port
    Tap* tap = nullptr;
    bool tap_all = false;  ///< not only the dropped frames
};

}  // namespace rocerx::pipeline
