// Ethernet captures with nanosecond stamps. Every call throws Error, naming the file, if it cannot be written.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "capture/output_file.hpp"
#include "wire/frame.hpp"

namespace rocerx::capture {

class PcapWriter {
public:
    explicit PcapWriter(const std::filesystem::path& file, Existing existing = Existing::refuse);

    void write(std::span<const std::uint8_t> frame, Time time);
    void flush() { file_.flush(); }

private:
    OutputFile file_;
};

class PcapngWriter {
public:
    PcapngWriter(const std::filesystem::path& file, std::uint64_t max_bytes, Existing existing = Existing::refuse);

    /// Puts a stripped VLAN tag back. False, with nothing written, if the file would pass `max_bytes`.
    bool write(const wire::Frame& frame, std::string_view comment);
    void flush() { file_.flush(); }

private:
    std::uint64_t room_;
    OutputFile file_;
};

}  // namespace rocerx::capture
