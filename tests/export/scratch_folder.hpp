// A new folder that goes with its owner.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

namespace rocerx {

struct ScratchFolder {
    explicit ScratchFolder(const std::filesystem::path& parent = std::filesystem::temp_directory_path()) {
        std::string pattern = parent / "rocerx-XXXXXX";
        if (!mkdtemp(pattern.data())) throw std::system_error{errno, std::generic_category(), pattern};
        path = pattern;
    }
    ScratchFolder(const ScratchFolder&) = delete;

    ~ScratchFolder() {
        std::error_code ignored;
        remove_all(path, ignored);
    }

    std::filesystem::path path;
};

}  // namespace rocerx
