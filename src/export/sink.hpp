// Where a recorder's buffers go.
#pragma once

#include <memory>

#include "export/recorder.hpp"

namespace rocerx::exports {

/// One thread at a time calls it. Failures are Errors, after which it is only destroyed.
class Sink {
public:
    virtual ~Sink() = default;
    virtual void write(std::size_t stream, const Buffer& buffer) = 0;
    /// Ends a recording that ran in order.
    virtual void finish() = 0;
    virtual const std::filesystem::path& folder() const noexcept = 0;
};

/// NAME.bin and NAME.jsonl for each stream.
std::unique_ptr<Sink> make_folder_sink(const Config& config, const RecorderOptions& options);

/// One stream's bytes to standard output.
std::unique_ptr<Sink> make_pipe_sink(const Config& config, const RecorderOptions& options);

}  // namespace rocerx::exports
