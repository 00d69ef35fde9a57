#include "diagnose/drop_watch.hpp"

#include <fmt/core.h>

#include <deque>
#include <mutex>
#include <rocerx/error.hpp>
#include <set>

#include "capture/writer.hpp"
#include "diagnose/frame_queue.hpp"
#include "diagnose/survey.hpp"

namespace rocerx::diagnose {
namespace {

using pipeline::Outcome;
using pipeline::Verdict;

/// Each round, a few frames of each reason are looked at: enough to show a habit, and a new kind of fault in a flood.
constexpr std::chrono::seconds round_length{1};
constexpr std::uint8_t samples_per_round = 4;
constexpr std::size_t explanations_per_reason = 8;  ///< in a whole run
constexpr std::uint32_t headers_size = 128;         ///< a good packet's part that the summary needs
constexpr std::size_t batch = 512;

/// What drain() tells the taps.
struct alignas(64) Wishes {
    std::atomic<std::uint32_t> round{1};
    std::atomic<bool> capture_is_full{false};
};

/// For a counter with one writer.
void increment(std::atomic<std::uint64_t>& counter) noexcept {
    counter.store(counter.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

class QueueTap final : public pipeline::Tap {
public:
    QueueTap(const WatchOptions& options, const Wishes& wishes)
        : queue{options.listen || !options.capture.empty() ? 4U << 20 : 1U << 20},
          wishes_{wishes},
          listen_{options.listen},
          capture_drops_{!options.capture.empty()},
          capture_all_{capture_drops_ && options.capture_all} {}

    void observe(const wire::Frame& frame, const Verdict& verdict) noexcept override {
        const bool dropped = verdict.outcome == Outcome::dropped;
        const bool explain = dropped && !(listen_ && only_lacks_stream(verdict)) && wants_sample(verdict.reason);
        bool capture = dropped ? capture_drops_ : capture_all_;
        if (capture && wishes_.capture_is_full.load(std::memory_order_relaxed)) increment(over_limit), capture = false;
        if (explain || capture || listen_) enqueue(frame, verdict, explain, capture);
    }

    /// The frames are gone, so an empty one stands for them.
    void abandoned(const StreamConfig& stream, std::uint64_t /*packets*/, Drop reason) noexcept override {
        static constexpr std::uint8_t nothing = 0;
        if (wants_sample(reason) && queue.push({{&nothing}, {Outcome::dropped, reason, &stream}, true}))
            ++samples_[static_cast<std::size_t>(reason)];
    }

    FrameQueue queue;
    alignas(64) std::atomic<std::uint64_t> overflow{0}, over_limit{0};

private:
    [[gnu::noinline]] void enqueue(const wire::Frame& frame, const Verdict& verdict, bool explain,
                                   bool capture) noexcept {
        QueuedFrame entry{frame, verdict, explain, capture, overflowed_};
        if (listen_ && only_lacks_stream(verdict) && !capture) entry.frame.size = std::min(frame.size, headers_size);
        overflowed_ = !queue.push(entry);
        if (overflowed_ && (capture || listen_)) increment(overflow);
        if (!overflowed_ && explain) ++samples_[static_cast<std::size_t>(verdict.reason)];
    }

    bool wants_sample(Drop reason) noexcept {
        if (const auto round = wishes_.round.load(std::memory_order_relaxed); round != round_)
            round_ = round, samples_ = {};
        return samples_[static_cast<std::size_t>(reason)] < samples_per_round;
    }

    const Wishes& wishes_;
    const bool listen_, capture_drops_, capture_all_;
    bool overflowed_ = false;
    std::uint32_t round_ = 0;
    std::array<std::uint8_t, drop_info.size()> samples_{};
};

std::string_view comment(const Verdict& verdict) {
    if (verdict.outcome == Outcome::dropped) return info(verdict.reason).name;
    return verdict.outcome == Outcome::control ? "control" : "ok";
}

}  // namespace

class DropWatch::Implementation {
public:
    explicit Implementation(WatchOptions given) : options{std::move(given)} {
        if (options.capture.empty()) return;
        writer_.emplace(options.capture, options.capture_limit,
                        options.overwrite ? capture::Existing::overwrite : capture::Existing::refuse);
    }

    pipeline::Tap& add_tap(const Config& config) {
        const std::scoped_lock lock{mutex_};
        if (!explainer_) explainer_.emplace(config);
        return taps_.emplace_back(options, wishes_);
    }

    bool drain(Time now) {
        const std::scoped_lock lock{mutex_};
        if (now < round_start_ || now - round_start_ >= round_length) round_start_ = now, ++wishes_.round;
        bool busy = false;
        for (QueueTap& tap : taps_) busy |= drain(tap.queue, now);
        with_writer([](capture::PcapngWriter& writer) { writer.flush(); });
        return busy;
    }

    WatchCounters counters() const {
        const std::scoped_lock lock{mutex_};
        WatchCounters total = counters_;
        for (const QueueTap& tap : taps_) total.overflow += tap.overflow, total.over_limit += tap.over_limit;
        return total;
    }

    std::string summary() const {
        const WatchCounters total = counters();
        const std::scoped_lock lock{mutex_};
        std::string text = options.listen ? survey_.to_text() : "";
        if (!options.capture.empty())
            text += fmt::format("{} holds {}\n", options.capture.string(), counted(total.captured, "frame"));
        if (total.over_limit) text += fmt::format("{} more did not fit in it\n", total.over_limit);
        if (total.overflow)
            text += fmt::format("{} came too fast to be {}; the counters include them\n",
                                counted(total.overflow, "frame"), options.listen ? "summarised" : "captured");
        return text;
    }

    const WatchOptions options;

private:
    /// Takes at most what the queue can hold, so that a flood cannot keep the caller here.
    bool drain(FrameQueue& queue, Time now) {
        for (int turn = 0; turn < 64; ++turn) {
            entries_.clear();
            queue.peek(entries_, batch);
            if (entries_.empty()) return turn > 0;
            for (const QueuedFrame* entry : entries_)
                if (const auto packet = read_headers(entry->frame)) explainer().learn(*packet);
            for (const QueuedFrame* entry : entries_) take(*entry, now);
            queue.release();
        }
        return true;
    }

    void take(const QueuedFrame& entry, Time now) {
        wire::Frame frame = entry.frame;
        if (frame.time == Time{}) frame.time = now;
        if (options.listen) summarise(frame, entry);
        if (entry.explain) tell(frame, explainer().explain(frame, entry.verdict));
        if (!entry.capture) return;
        bool written = false;
        if (!wishes_.capture_is_full)
            with_writer([&](capture::PcapngWriter& writer) { written = writer.write(frame, comment(entry.verdict)); });
        ++(written ? counters_.captured : counters_.over_limit);
        if (!written && !wishes_.capture_is_full.exchange(true))
            log(Severity::warning, fmt::format("{} is full; later frames are only counted", options.capture.string()));
    }

    void summarise(wire::Frame frame, const QueuedFrame& entry) {
        frame.number = ++heard_;
        if (entry.after_overflow) survey_.note_break();
        if (const auto packet = read_headers(frame)) survey_.add(frame, *packet, only_lacks_stream(entry.verdict));
        const Verdict verdict = without_streams(frame, entry.verdict);
        if (verdict.outcome == Outcome::dropped) survey_.add(explainer().explain(frame, verdict), frame.number);
    }

    void tell(const wire::Frame& frame, const Fault& fault) {
        auto& told = told_[static_cast<std::size_t>(fault.reason)];
        if (told.size() == explanations_per_reason || !told.insert(fault.kind()).second) return;
        const auto packet = read_headers(frame);
        const bool other_traffic = fault.reason == Drop::not_roce && fault.diagnosis.empty();
        log(other_traffic ? Severity::info : Severity::warning,
            fmt::format("dropped a frame{} as {}: {}", packet ? " from " + packet->source_ip().to_string() : "",
                        fault.title(), fault.words()));
    }

    /// A full disk ends the capture, not the reception.
    template <class Action>
    void with_writer(const Action& action) {
        try {
            if (writer_) action(*writer_);
        } catch (const Error& error) {
            writer_.reset();
            wishes_.capture_is_full = true;
            log(Severity::error, error.what());
        }
    }

    void log(Severity severity, std::string_view message) const {
        if (options.log) options.log(severity, message);
    }

    Explainer& explainer() { return *explainer_; }  // NOLINT(bugprone-unchecked-optional-access): a tap implies one

    Wishes wishes_;
    mutable std::mutex mutex_;
    std::deque<QueueTap> taps_;
    std::optional<Explainer> explainer_;
    std::optional<capture::PcapngWriter> writer_;
    Survey survey_;
    std::array<std::set<decltype(Fault{}.kind())>, drop_info.size()> told_;
    std::vector<const QueuedFrame*> entries_;
    WatchCounters counters_;
    Time round_start_{};
    std::uint64_t heard_ = 0;
};

DropWatch::DropWatch(WatchOptions options) : implementation_{std::make_unique<Implementation>(std::move(options))} {}
DropWatch::~DropWatch() = default;
pipeline::Tap& DropWatch::add_tap(const Config& config) { return implementation_->add_tap(config); }
bool DropWatch::drain(Time now) { return implementation_->drain(now); }
WatchCounters DropWatch::counters() const { return implementation_->counters(); }
std::string DropWatch::summary() const { return implementation_->summary(); }

bool DropWatch::tap_all() const noexcept {
    const WatchOptions& options = implementation_->options;
    return options.listen || (options.capture_all && !options.capture.empty());
}

}  // namespace rocerx::diagnose
