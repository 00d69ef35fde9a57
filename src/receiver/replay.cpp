// Frames from a capture, read on a thread of its own.
#include <fmt/core.h>

#include <mutex>
#include <rocerx/error.hpp>
#include <thread>

#include "capture/reader.hpp"
#include "receiver/player.hpp"
#include "receiver/pool.hpp"
#include "receiver/source.hpp"

namespace rocerx::receiver {
namespace {

using namespace std::chrono_literals;

/// How long a stopping replay still waits for a buffer for the frame in hand.
constexpr auto stop_grace = 200ms;
constexpr auto long_stall = 5s;

/// What the reading thread shares. A read from a silent pipe cannot be cut short, so the thread may outlive the source.
struct Feed {
    explicit Feed(const std::filesystem::path& file) : reader{file} {}

    capture::Reader reader;
    std::mutex mutex;     ///< held while frames are played, not while they are read
    bool closed = false;  ///< the source is not to be touched again
};

class ReplaySource final : public Source {
public:
    ReplaySource(const Config& config, const ReceiverOptions& options)
        : config_{config}, log_{options.log}, feed_{std::make_shared<Feed>(options.pcap)} {
        std::error_code ignored;
        may_block_ = options.pcap == "-" || !std::filesystem::is_regular_file(options.pcap, ignored);
        if (!options.replies.empty()) replies_ = std::make_unique<capture::PcapWriter>(options.replies);
    }

    MemoryNeeds memory_needs() const override {
        return {.nodes = std::vector(config_.streams.size(), any_node), .can_wait = true};
    }

    void start(const Wiring& wiring) override {
        wiring_ = wiring;
        const std::vector<placement::BufferQueue*> queues{wiring.pools.begin(), wiring.pools.end()};
        const auto add_tap = [&](pipeline::Setup& setup) {
            setup.tap = &wiring.drops->add_tap(config_);
            setup.tap_all = wiring.drops->tap_all();
        };
        player_ = std::make_unique<Player>(config_, queues, add_tap, replies_.get());
        started_ = true;
        thread_ = std::thread{read, this, feed_};
    }

    std::size_t poll() override { return 0; }

    void stop() noexcept override {
        if (!thread_.joinable()) return;
        stopping_ = true;
        for (Pool* pool : wiring_.pools) pool->stop_waiting(deadline_after(stop_grace));
        if (std::scoped_lock lock{feed_->mutex}; !feed_->closed) close(nullptr);
        may_block_ ? thread_.detach() : thread_.join();
    }

    Statistics statistics() const override {
        Statistics statistics;
        for (const auto& stream : config_.streams) statistics.streams.push_back({{}, stream.name});
        if (started_) player_->count(statistics);
        return statistics;
    }

    void request(std::size_t stream, pipeline::Request request) override {
        if (started_) player_->request(stream, request);
    }

    void watch() override {
        if (!started_ || warned_of_stall_) return;
        for (const Pool* pool : wiring_.pools) {
            if (pool->stalled_for() < long_stall) continue;
            warned_of_stall_ = true;
            log_(Severity::warning, fmt::format("the replay is waiting for a free buffer of stream '{}': take the "
                                                "buffers of every stream, and let go of them or raise `buffers`",
                                                pool->config().name));
        }
    }

private:
    static void read(ReplaySource* source, const std::shared_ptr<Feed>& feed) {
        std::exception_ptr failure;
        try {
            for (auto frames = feed->reader.next(); !frames.empty(); frames = feed->reader.next()) {
                const std::scoped_lock lock{feed->mutex};
                if (feed->closed || !source->play(frames)) break;
            }
        } catch (...) {
            failure = std::current_exception();
        }
        const std::scoped_lock lock{feed->mutex};
        if (feed->closed) return;
        for (const auto& warning : feed->reader.warnings()) source->log_(Severity::warning, warning);
        source->close(failure);
    }

    /// False if it is time to stop.
    bool play(std::span<const wire::Frame> frames) {
        for (const auto& frame : frames) {
            if (stopping_.load(std::memory_order_relaxed)) return false;
            player_->play(frame);
        }
        wiring_.drops->drain(player_->now());
        return true;
    }

    void close(std::exception_ptr failure) noexcept {
        feed_->closed = true;
        player_->finish();
        try {
            wiring_.drops->drain(player_->now());
            if (replies_) replies_->flush();
        } catch (...) {
            if (!failure) failure = std::current_exception();
        }
        wiring_.ended(std::move(failure));
    }

    const Config& config_;
    Log log_;
    std::shared_ptr<Feed> feed_;
    bool may_block_ = false;
    std::unique_ptr<capture::PcapWriter> replies_;
    Wiring wiring_{};
    std::unique_ptr<Player> player_;
    std::atomic<bool> started_{false}, stopping_{false};
    bool warned_of_stall_ = false;
    std::thread thread_;
};

}  // namespace

std::unique_ptr<Source> open_capture(const Config& config, const ReceiverOptions& options) {
    return std::make_unique<ReplaySource>(config, options);
}

}  // namespace rocerx::receiver
