// Tells a running receiver's user why frames are dropped, without slowing the lcores.
#pragma once

#include <filesystem>
#include <memory>
#include <rocerx/log.hpp>
#include <string>

#include "pipeline/setup.hpp"

namespace rocerx::diagnose {

struct WatchOptions {
    Log log;                                                 ///< takes the explanations, from within drain()
    std::filesystem::path capture;                           ///< a pcapng file for the dropped frames; empty: none
    bool capture_all = false;                                ///< the other frames too
    std::uint64_t capture_limit = std::uint64_t{256} << 20;  ///< bytes
    bool overwrite = false;                                  ///< an existing capture
    bool listen = false;  ///< the pipelines have no streams: `unknown_qp` is no fault, and summary() lists the flows
};

struct WatchCounters {
    std::uint64_t captured = 0;    ///< frames in the capture file
    std::uint64_t overflow = 0;    ///< frames left out of the capture or the summary because drain() fell behind
    std::uint64_t over_limit = 0;  ///< frames left out of the capture because it was full or could not be written
};

/// An lcore only copies the frames that are wanted into a queue of its own; drain() does the rest.
class DropWatch {
public:
    /// Throws Error if the capture cannot be created.
    explicit DropWatch(WatchOptions options);
    ~DropWatch();

    /// A tap for one pipeline of `config`, made before it runs. The watch must outlive the pipeline, and the
    /// configuration that the verdicts point into must last until the final drain().
    pipeline::Tap& add_tap(const Config& config);
    /// Whether the taps need to see the frames that are not dropped.
    bool tap_all() const noexcept;

    /// Explains, captures and summarises what is queued; true if there was anything. Any thread but a polling lcore:
    /// every few milliseconds, at once again after `true`, and after the pipelines have finished. A replay that calls
    /// it after each burst loses nothing. `now` only paces the explanations.
    bool drain(Time now);

    /// Any thread.
    WatchCounters counters() const;

    /// Lines for the end of a run: the flows and faults heard under `listen`, and what the capture holds. May be empty.
    std::string summary() const;

private:
    class Implementation;
    std::unique_ptr<Implementation> implementation_;
};

}  // namespace rocerx::diagnose
