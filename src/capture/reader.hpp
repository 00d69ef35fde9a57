// Frames from a saved capture, in constant memory.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "wire/frame.hpp"

namespace rocerx::capture {

/// Reads pcap, pcapng (either may be gzipped) and hex dumps. Frames of every link type come out as Ethernet frames.
class Reader {
public:
    static constexpr std::size_t max_burst = 256;

    /// "-" is the standard input. Throws Error if the file cannot be read or is none of these.
    explicit Reader(const std::filesystem::path& file);
    ~Reader();

    /// Up to max_burst frames, numbered from 1 and valid until the next call; none at the end. Their times are the
    /// file's, so they may go back or be 0. A damaged record throws Error once the frames before it have been returned.
    /// A pipe's burst ends when the pipe runs dry.
    std::span<const wire::Frame> next();

    /// What the user should know of the file so far: that it ends in mid-record, or that a snap length cut frames.
    std::vector<std::string> warnings() const;

private:
    class Implementation;
    std::unique_ptr<Implementation> implementation_;
};

}  // namespace rocerx::capture
