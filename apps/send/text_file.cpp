#include "text_file.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <rocerx/error.hpp>

namespace rocerx::send {

TextFile::TextFile(std::filesystem::path path, bool overwrite)
    : path_{std::move(path)}, file_{std::fopen(path_.c_str(), overwrite ? "we" : "wxe"), std::fclose} {
    if (!file_) fail();
}

void TextFile::write(std::string_view text) {
    if (std::fwrite(text.data(), 1, text.size(), file_.get()) != text.size()) fail();
}

void TextFile::flush() {
    if (std::fflush(file_.get()) != 0) fail();
}

void TextFile::fail() const { throw Error{fmt::format("cannot write {}: {}", path_.string(), std::strerror(errno))}; }

}  // namespace rocerx::send
