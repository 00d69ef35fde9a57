// Ethernet captures with nanosecond stamps. Every call throws Error, naming the file, if it cannot be written.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "wire/frame.hpp"

namespace rocerx::capture {

/// What to do when the file is already there. Pipes and devices are always written to.
enum class Existing : std::uint8_t { refuse, overwrite };

class OutputFile;

class PcapWriter {
public:
    explicit PcapWriter(const std::filesystem::path& file, Existing existing = Existing::refuse);
    ~PcapWriter();

    void write(std::span<const std::uint8_t> frame, Time time);
    /// Call it at the end: the destructor flushes too, but cannot report a failure.
    void flush();

private:
    std::unique_ptr<OutputFile> file_;
};

class PcapngWriter {
public:
    PcapngWriter(const std::filesystem::path& file, std::uint64_t max_bytes, Existing existing = Existing::refuse);
    ~PcapngWriter();

    /// Puts a stripped VLAN tag back. False, with nothing written, if the file would pass `max_bytes`.
    bool write(const wire::Frame& frame, std::string_view comment);
    /// Call it at the end: the destructor flushes too, but cannot report a failure.
    void flush();

private:
    std::unique_ptr<OutputFile> file_;
    std::uint64_t room_;
};

}  // namespace rocerx::capture
