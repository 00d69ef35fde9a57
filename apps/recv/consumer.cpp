#include "recv/consumer.hpp"

#include <algorithm>
#include <utility>

namespace rocerx::app::recv {
namespace {

/// How soon a failed write is noticed while no buffers come.
constexpr std::chrono::milliseconds check_interval{100};

/// Interrupting a run cuts its last buffers short, which is no loss.
bool lacks_data(const Buffer& buffer, bool interrupted) {
    const BufferInfo& info = buffer.info();
    auto holes = buffer.missing();
    if (interrupted && info.closed == CloseReason::shutdown && !holes.empty()) {
        const std::uint64_t units = buffer.bytes().size() / std::max<std::uint64_t>(info.message_size, 1);
        const Hole& last = holes.back();
        if (last.cause == HoleCause::never_arrived && last.first + last.count == units)
            holes = holes.first(holes.size() - 1);
    }
    return !holes.empty() || info.flagged > 0 || info.unplaced_loss.value_or(0) > 0;
}

}  // namespace

Consumer::Consumer(Receiver& receiver, exports::Recorder* recorder, std::uint64_t count)
    : receiver_{receiver},
      recorder_{recorder},
      count_{count},
      tallies_(receiver.config().streams.size()),
      thread_{&Consumer::run, this} {}

bool Consumer::wait_until(std::chrono::steady_clock::time_point deadline) const {
    return stop_asked_.wait_until(deadline) == std::future_status::ready;
}

void Consumer::finish() {
    interrupted_ = true;
    receiver_.stop();
    if (thread_.joinable()) thread_.join();
}

void Consumer::run() noexcept {
    try {
        for (bool ended = false; !ended;) {
            Next next = receiver_.next(check_interval);
            ended = next.ended;
            if (next.buffer) take(next.stream, std::move(*next.buffer));
            if (recorder_) recorder_->check();
        }
    } catch (...) {
        failure_ = std::current_exception();
    }
    ask_to_stop();
}

void Consumer::take(std::size_t stream, Buffer buffer) {
    Tally& tally = tallies_[stream];
    if (count_ && tally.taken == count_) return;
    tally.lossy |= buffer.info().sequence != tally.next_sequence || lacks_data(buffer, interrupted_);
    tally.next_sequence = buffer.info().sequence + 1;
    if (recorder_) recorder_->record(stream, std::move(buffer));
    if (++tally.taken == count_) ++streams_done_;
    if (has_enough()) ask_to_stop();
}

void Consumer::ask_to_stop() {
    if (!std::exchange(asked_to_stop_, true)) stop_.set_value();
}

std::vector<std::string> Consumer::lossy_streams() const {
    std::vector<std::string> names;
    for (std::size_t i = 0; i < tallies_.size(); ++i)
        if (tallies_[i].lossy) names.push_back(receiver_.config().streams[i].name);
    return names;
}

}  // namespace rocerx::app::recv
