#include "export/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rocerx/error.hpp>
#include <utility>

namespace rocerx::exports {

File::File(std::filesystem::path path, int flags)
    : path_{std::move(path)}, descriptor_{open(path_.c_str(), flags | O_CLOEXEC | O_NOFOLLOW, 0666)} {
    if (descriptor_ < 0) fail(flags & O_CREAT ? "create" : "open", errno);
}

File::~File() {
    if (descriptor_ >= 0) ::close(descriptor_);
}

void File::expect_size(std::uint64_t size) const {
    struct stat status {};
    if (fstat(descriptor_, &status) != 0) fail("examine", errno);
    if (status.st_nlink == 0 || std::cmp_not_equal(status.st_size, size))
        throw Error{fmt::format("{} was deleted or changed while it was being recorded", path_.string())};
}

void File::write_at(std::uint64_t offset, std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
        const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
        if (written <= 0) fail("write", written < 0 ? errno : ENOSPC);
        offset += written;
        bytes = bytes.subspan(written);
    }
}

void File::close() {
    if (::close(std::exchange(descriptor_, -1)) != 0) fail("write", errno);
}

void File::fail(std::string_view action, int error) const {
    throw Error{fmt::format("cannot {} {}: {}{}", action, path_.string(), std::generic_category().message(error),
                            error == ENOSPC ? " (the disk is full)" : "")};
}

}  // namespace rocerx::exports
