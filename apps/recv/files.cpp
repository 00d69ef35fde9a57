#include "recv/files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <rocerx/error.hpp>

#include "export/report.hpp"

namespace rocerx::app::recv {
namespace {

namespace fs = std::filesystem;

bool same_file(const fs::path& a, const fs::path& b) {
    std::error_code error;
    if (a.empty() || b.empty() || a == "-" || b == "-" || fs::is_other(a, error)) return false;
    if (fs::equivalent(a, b, error)) return true;
    const fs::path resolved = fs::weakly_canonical(fs::absolute(a), error);
    return !error && resolved == fs::weakly_canonical(fs::absolute(b), error);
}

Error unwritable_report(const fs::path& file, int cause) {
    return Error{fmt::format("cannot write the report to {}: {}", file.string(), std::strerror(cause))};
}

void check_report(const fs::path& file, const fs::path& recording) {
    if (file.empty() || file == "-") return;
    std::error_code ignored;
    if (fs::is_directory(file, ignored)) throw unwritable_report(file, EISDIR);
    const fs::path folder = fs::absolute(file).parent_path();
    const bool in_recording = same_file(folder / "", recording.empty() ? recording : recording / "");
    if (in_recording && (file.extension() == ".bin" || file.extension() == ".jsonl"))
        throw ConfigError{
            fmt::format("--report {} could replace a file of the recording; end it in .json", file.string())};
    if (in_recording && !fs::exists(folder, ignored)) return;  // the recorder makes it
    if (access((fs::exists(file, ignored) ? file : folder).c_str(), W_OK) != 0) throw unwritable_report(file, errno);
}

}  // namespace

void check_files(const Options& options) {
    const std::pair<std::string_view, fs::path> files[] = {{"--config", options.config},
                                                           {"--pcap", options.receiver.pcap},
                                                           {"--report", options.report},
                                                           {"--capture", options.receiver.capture.file},
                                                           {"--replies", options.receiver.replies}};
    for (const auto* a = files; a != std::end(files); ++a)
        for (const auto* b = files; b != a; ++b)
            if (same_file(a->second, b->second))
                throw ConfigError{
                    fmt::format("{} and {} name the same file, {}", b->first, a->first, a->second.string())};
    check_report(options.report, options.recorder.folder);
}

void set_aside(const fs::path& file, const Log& log) {
    std::error_code ignored;
    if (!fs::is_regular_file(fs::symlink_status(file, ignored))) return;
    if (fs::is_empty(file)) {
        fs::remove(file);
        return;
    }
    for (unsigned number = 1;; ++number) {
        const fs::path aside =
            fs::path{file}.replace_extension(fmt::format(".{}{}", number, file.extension().string()));
        if (fs::exists(aside)) continue;
        fs::rename(file, aside);
        return log(Severity::info, fmt::format("the earlier {} is kept as {}", file.string(), aside.string()));
    }
}

void write_report(const fs::path& file, const Statistics& statistics) {
    const std::string json = exports::report_json(statistics);
    std::FILE* out = file == "-" ? stdout : std::fopen(file.c_str(), "we");
    if (!out) throw unwritable_report(file, errno);
    const bool written = std::fputs(json.c_str(), out) >= 0;
    if ((out == stdout ? std::fflush(out) : std::fclose(out)) != 0 || !written) throw unwritable_report(file, errno);
}

}  // namespace rocerx::app::recv
