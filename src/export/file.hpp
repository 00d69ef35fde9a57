// An open file whose failures are Errors that name it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

namespace rocerx::exports {

class File {
public:
    /// `flags` are those of open(2).
    File(std::filesystem::path path, int flags);
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    ~File();

    int descriptor() const noexcept { return descriptor_; }
    /// Throws if somebody else has deleted the file or changed its size.
    void expect_size(std::uint64_t size) const;
    void write_at(std::uint64_t offset, std::span<const std::byte> bytes) const;
    /// Closes it and reports what a network file system only tells then.
    void close();

    /// Throws "cannot ACTION PATH: CAUSE" for an errno value.
    [[noreturn]] void fail(std::string_view action, int error) const;

private:
    std::filesystem::path path_;
    int descriptor_;
};

}  // namespace rocerx::exports
