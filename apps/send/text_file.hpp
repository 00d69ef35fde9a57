#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string_view>

namespace rocerx::send {

/// A new text file. Every call throws Error, naming the file, if it cannot be written.
class TextFile {
public:
    TextFile(std::filesystem::path path, bool overwrite);

    void write(std::string_view text);
    /// Call it at the end: the destructor cannot report a failure.
    void flush();

private:
    [[noreturn]] void fail() const;

    std::filesystem::path path_;
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace rocerx::send
