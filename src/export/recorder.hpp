// Buffers to disk or to a pipe. docs/recordings.md describes the files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <rocerx/buffer.hpp>
#include <rocerx/config.hpp>

namespace rocerx::exports {

struct RecorderOptions {
    std::filesystem::path folder;    ///< made if missing; "-": the only stream's bytes go to standard output
    bool folder_per_run = false;     ///< record into a new folder below `folder`, named after the time
    std::uint64_t rotate_bytes = 0;  ///< start a new pair of files before NAME.bin would pass this size; 0: never
    std::uint64_t count = 0;         ///< buffers to record of each stream; 0: all
};

/// Writes NAME.bin and NAME.jsonl for each stream, on a thread of its own.
class Recorder {
public:
    /// Creates the files. Throws ConfigError if that would replace a recording or the options cannot be used, and
    /// Error if the system refuses.
    Recorder(const Config& config, const RecorderOptions& options);
    /// Writes what is queued but hides failures, so call finish(). Files that got no buffer are removed unless finish()
    /// was called, so that a run that failed to start does not stand in the way of the next.
    ~Recorder();

    /// Queues a buffer of config.streams[stream] and holds it until it is written, so that a slow disk shows as
    /// `no_buffer`. Never blocks. Buffers past `count` are let go. Throws like check(). Any thread.
    void record(std::size_t stream, Buffer buffer);

    /// Throws Error if a write has failed (a full disk, a closed pipe); nothing is written after that. Any thread.
    void check() const;

    /// Waits until everything is written, and syncs the files that are still being recorded. Throws like check().
    /// No record() may follow.
    void finish();

    /// Where the files are.
    const std::filesystem::path& folder() const noexcept;

private:
    class Implementation;
    std::unique_ptr<Implementation> implementation_;
};

}  // namespace rocerx::exports
