// A buffered file to write. Every call throws Error, naming the file, if that fails.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "capture/file.hpp"

namespace rocerx::capture {

/// What to do when the file is already there. Pipes and devices are always written to.
enum class Existing : std::uint8_t { refuse, overwrite };

class OutputFile {
public:
    explicit OutputFile(const std::filesystem::path& path, Existing existing = Existing::refuse);

    void put(const void* data, std::size_t size);
    /// Call it at the end: the destructor flushes too, but cannot report a failure.
    void flush();

private:
    [[noreturn]] void fail() const;

    std::string name_;
    std::vector<char> buffer_;
    File file_;
};

}  // namespace rocerx::capture
