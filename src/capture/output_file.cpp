#include "capture/output_file.hpp"

#include <cerrno>
#include <cstring>
#include <rocerx/error.hpp>

namespace rocerx::capture {

OutputFile::OutputFile(const std::filesystem::path& path, Existing existing)
    : name_{path.string()}, buffer_(256 << 10) {
    std::error_code unknown;
    const bool exclusive = existing == Existing::refuse && !std::filesystem::is_other(path, unknown);
    file_.reset(std::fopen(path.c_str(), exclusive ? "wbxe" : "wbe"));
    if (!file_ && errno == EEXIST) throw Error{name_ + " exists already and is left as it is"};
    if (!file_) fail();
    std::setvbuf(file_.get(), buffer_.data(), _IOFBF, buffer_.size());
}

void OutputFile::put(const void* data, std::size_t size) {
    if (size && std::fwrite(data, size, 1, file_.get()) != 1) fail();
}

void OutputFile::flush() {
    if (std::fflush(file_.get()) != 0) fail();
}

void OutputFile::fail() const {
    const std::string cause = std::strerror(errno);
    throw Error{"cannot write " + name_ + ": " + cause};
}

}  // namespace rocerx::capture
