#include "inspect/judge.hpp"

#include "diagnose/survey.hpp"

namespace rocerx::app {
namespace {

FrameFacts::Packet facts_of(const diagnose::Headers& packet) {
    static_assert(diagnose::hardware_notes.size() <= 8);
    std::uint8_t notes = 0;
    for (std::size_t i = 0; i < diagnose::hardware_notes.size(); ++i)
        notes |= diagnose::hardware_notes[i].applies(packet) << i;
    return {packet.qpn(), packet.psn().value(), packet.payload_size, packet.opcode(), notes};
}

}  // namespace

Judge::Judge(const Config& config, Ruling ruling)
    : has_streams_{!config.streams.empty()}, ruling_{std::move(ruling)}, explainer_{config} {}

template <class Action>
void Judge::guarded(const Action& action) noexcept {
    try {
        if (!failure_) action();
    } catch (...) {
        failure_ = std::current_exception();
    }
}

void Judge::rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
}

void Judge::observe(const wire::Frame& frame, const pipeline::Verdict& verdict) noexcept {
    guarded([&] { rule(frame, has_streams_ ? verdict : diagnose::without_streams(frame, verdict)); });
}

void Judge::abandoned(const StreamConfig& stream, std::uint64_t /*packets*/, Drop reason) noexcept {
    guarded([&] {
        const diagnose::Fault fault = diagnose::Explainer::abandoned(stream, reason);
        end_message(stream, &fault);
    });
}

void Judge::rule(const wire::Frame& frame, const pipeline::Verdict& verdict) {
    FrameFacts facts{frame.number, verdict.stream, verdict.outcome == pipeline::Outcome::control};
    const auto packet = diagnose::read_headers(frame);
    if (packet && diagnose::looks_like_roce(*packet)) facts.packet = facts_of(*packet);
    if (verdict.outcome == pipeline::Outcome::dropped) {
        const diagnose::Fault fault = explainer_.explain(frame, verdict);
        return ruling_(facts, &fault);
    }
    if (packet && verdict.stream && !facts.control) {
        if (!packet->op.last) return open_[verdict.stream].push_back(facts);
        if (!packet->op.first) end_message(*verdict.stream, nullptr);
    }
    ruling_(facts, nullptr);
}

void Judge::end_message(const StreamConfig& stream, const diagnose::Fault* fault) {
    std::vector<FrameFacts>& packets = open_[&stream];
    for (const FrameFacts& facts : packets) ruling_(facts, fault);
    packets.clear();
}

}  // namespace rocerx::app
