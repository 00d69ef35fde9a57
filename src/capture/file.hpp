#pragma once

#include <cstdio>
#include <memory>

namespace rocerx::capture {

struct CloseFile {
    void operator()(std::FILE* file) const noexcept { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

}  // namespace rocerx::capture
