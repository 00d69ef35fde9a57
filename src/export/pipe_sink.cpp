#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <rocerx/error.hpp>

#include "export/sink.hpp"

namespace rocerx::exports {
namespace {

constexpr int pipe_bytes = 1 << 20;  // the most that Linux grants anyone by default

class PipeSink : public Sink {
public:
    void write(std::size_t, const Buffer& buffer) override {
        for (auto bytes = buffer.bytes(); !bytes.empty();) {
            const ssize_t written = ::write(STDOUT_FILENO, bytes.data(), bytes.size());
            if (written >= 0)
                bytes = bytes.subspan(written);
            else if (pollfd room{STDOUT_FILENO, POLLOUT, 0}; errno == EAGAIN)  // the parent left it non-blocking
                poll(&room, 1, -1);
            else
                throw Error{fmt::format("cannot write to standard output: {}{}", std::generic_category().message(errno),
                                        errno == EPIPE ? " (its reader has closed it)" : "")};
        }
    }

    void finish() override {}
    const std::filesystem::path& folder() const noexcept override { return name_; }

private:
    std::filesystem::path name_ = "-";
};

}  // namespace

std::unique_ptr<Sink> make_pipe_sink(const Config& config, const RecorderOptions& options) {
    if (config.streams.size() != 1)
        throw ConfigError{fmt::format("standard output takes one stream, but the pipeline has {}; record to a folder",
                                      config.streams.size())};
    if (options.rotate_bytes || options.folder_per_run)
        throw ConfigError{"standard output cannot be rotated or given a folder per run; record to a folder"};
    if (isatty(STDOUT_FILENO)) throw ConfigError{"standard output is a terminal; pipe it to a program or to a file"};
    fcntl(STDOUT_FILENO, F_SETPIPE_SZ, pipe_bytes);
    return std::make_unique<PipeSink>();
}

}  // namespace rocerx::exports
