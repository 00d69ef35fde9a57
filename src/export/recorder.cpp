#include "export/recorder.hpp"

#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <rocerx/error.hpp>
#include <thread>

#include "export/sink.hpp"

namespace rocerx::exports {
namespace {

std::unique_ptr<Sink> make_sink(const Config& config, const RecorderOptions& options) {
    if (config.streams.empty()) throw ConfigError{"there are no streams to record; give a pipeline"};
    if (options.folder.empty()) throw ConfigError{"the folder to record to has no name; give one, or '-'"};
    validate(config);  // the streams' names become paths
    return options.folder == "-" ? make_pipe_sink(config, options) : make_folder_sink(config, options);
}

/// A thread that takes no signal, so that SIGPIPE and SIGXFSZ become errors and the program's own go elsewhere.
std::thread deaf_thread(auto work) {
    struct Blocked {
        Blocked() {
            sigset_t all;
            sigfillset(&all);
            pthread_sigmask(SIG_BLOCK, &all, &before);
        }
        ~Blocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
        sigset_t before;
    } const blocked;
    return std::thread{std::move(work)};
}

}  // namespace

class Recorder::Implementation {
public:
    Implementation(const Config& config, const RecorderOptions& options)
        : sink_{make_sink(config, options)},
          wanted_(config.streams.size(), options.count ? options.count : UINT64_MAX),
          thread_{deaf_thread([this] { run(); })} {}

    ~Implementation() { drain(); }

    void record(std::size_t stream, Buffer buffer) {
        const std::lock_guard lock{mutex_};
        if (failure_) std::rethrow_exception(failure_);
        if (closing_) throw Error{"a buffer was recorded after finish()"};
        if (wanted_.at(stream) == 0) return;
        queue_.push_back({stream, std::move(buffer)});
        --wanted_[stream];
        changed_.notify_one();
    }

    void check() const {
        const std::lock_guard lock{mutex_};
        if (failure_) std::rethrow_exception(failure_);
    }

    void finish() {
        drain();
        check();
        sink_->finish();
    }

    const std::filesystem::path& folder() const noexcept { return sink_->folder(); }

private:
    struct Job {
        std::size_t stream;
        Buffer buffer;
    };

    void run() {
        try {
            while (const auto job = take()) sink_->write(job->stream, job->buffer);
        } catch (...) {
            std::deque<Job> unwritten;  // released after the lock, since that runs the receiver's code
            const std::lock_guard lock{mutex_};
            failure_ = std::current_exception();
            unwritten.swap(queue_);
        }
    }

    std::optional<Job> take() {
        std::unique_lock lock{mutex_};
        changed_.wait(lock, [this] { return closing_ || !queue_.empty(); });
        if (queue_.empty()) return std::nullopt;
        Job job = std::move(queue_.front());
        queue_.pop_front();
        return job;
    }

    void drain() {
        {
            const std::lock_guard lock{mutex_};
            closing_ = true;
        }
        changed_.notify_one();
        if (thread_.joinable()) thread_.join();
    }

    std::unique_ptr<Sink> sink_;
    mutable std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Job> queue_;              ///< no longer than the streams' pools
    std::vector<std::uint64_t> wanted_;  ///< buffers still to record of each stream
    std::exception_ptr failure_;
    bool closing_ = false;
    std::thread thread_;
};

Recorder::Recorder(const Config& config, const RecorderOptions& options)
    : implementation_{std::make_unique<Implementation>(config, options)} {}

Recorder::~Recorder() = default;

void Recorder::record(std::size_t stream, Buffer buffer) { implementation_->record(stream, std::move(buffer)); }
void Recorder::check() const { implementation_->check(); }
void Recorder::finish() { implementation_->finish(); }
const std::filesystem::path& Recorder::folder() const noexcept { return implementation_->folder(); }

}  // namespace rocerx::exports
