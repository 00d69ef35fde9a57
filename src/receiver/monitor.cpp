#include "receiver/monitor.hpp"

#include <fmt/core.h>

#include "receiver/affinity.hpp"

namespace rocerx::receiver {
namespace {

using namespace std::chrono_literals;

constexpr auto drain_interval = 4ms;
constexpr auto counter_interval = 1s;

std::string stuck_advice(const StreamConfig& stream) {
    const auto advice = [&](std::string_view number, std::string_view alternatives) {
        return fmt::format(
            "stream '{}': the sender's {} does not advance, so its packets cannot be placed and are dropped. Use "
            "`placement: arrival`, which cannot see loss, or a number that the sender does count up: {}",
            stream.name, number, alternatives);
    };
    switch (stream.placement) {
        case Placement::immediate:
            return advice("immediate", "`placement: psn`, or `placement: counter` for a field in the payload");
        case Placement::counter:
            return advice("counter", "`placement: psn`, `placement: immediate`, or another `counter` field");
        default:
            return advice("PSN", "`placement: immediate`, or `placement: counter` for a field in the payload");
    }
}

}  // namespace

Monitor::Monitor(const Config& config, Source& source, diagnose::DropWatch* drops, Log log)
    : config_{config},
      source_{source},
      drops_{drops},
      log_{std::move(log)},
      warned_(config.streams.size()),
      thread_{&Monitor::run, this} {}

Monitor::~Monitor() {
    stopping_ = true;
    bell_.ring(Doorbell::all_channels);
    thread_.join();
}

void Monitor::run() noexcept {
    keep_thread_off(source_.cpus());
    for (Deadline counters_due = deadline_after(counter_interval); !stopping_;) {
        const bool at_counters = Clock::now() >= counters_due;
        if (at_counters) counters_due = deadline_after(counter_interval);
        if (look(at_counters)) continue;
        const Deadline due = drops_ ? deadline_after(drain_interval) : counters_due;
        bell_.wait(Doorbell::all_channels, due, [this] { return stopping_.load(); });
    }
    while (look(false)) {
    }
    look(true);
}

bool Monitor::look(bool at_counters) noexcept {
    try {
        if (at_counters) source_.watch();
        if (at_counters) warn_of_stuck_senders();
        return drops_ && drops_->drain(std::chrono::system_clock::now().time_since_epoch());
    } catch (const std::exception& error) {
        log_(Severity::error, error.what());
        return false;
    }
}

void Monitor::warn_of_stuck_senders() {
    const Statistics statistics = source_.statistics();
    for (std::size_t i = 0; i < warned_.size(); ++i) {
        if (warned_[i] || statistics.streams[i].stuck_sequence == 0) continue;
        warned_[i] = true;
        log_(Severity::warning, stuck_advice(config_.streams[i]));
    }
}

}  // namespace rocerx::receiver
