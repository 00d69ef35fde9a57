#include "diagnose/survey.hpp"

#include <fmt/core.h>

#include <vector>

namespace rocerx::diagnose {

pipeline::Verdict without_streams(const wire::Frame& frame, pipeline::Verdict verdict) noexcept {
    if (!only_lacks_stream(verdict)) return verdict;
    const auto packet = read_headers(frame);
    if (!packet || packet->qpn() == 0) return verdict;
    if (packet->op.operation == wire::Operation::unknown) return {pipeline::Outcome::dropped, Drop::wrong_opcode};
    return {packet->is_data() ? pipeline::Outcome::accepted : pipeline::Outcome::control};
}

void Survey::add(const wire::Frame& frame, const Headers& packet, bool icrc_was_right) {
    const bool right = icrc_was_right || packet.icrc_matches();
    if (!right && !looks_like_roce(packet)) return;
    flows_.add(frame, packet, right ? IcrcState::right : packet.whole ? IcrcState::wrong : IcrcState::cut_off);
    for (std::size_t i = 0; i < notes_.size(); ++i)
        if (hardware_notes[i].applies(packet) && notes_[i].count++ == 0) notes_[i].first_frame = frame.number;
}

void Survey::add(const Fault& fault, std::uint64_t frame) {
    auto group = faults_.find(fault.kind());
    if (group == faults_.end()) {
        if (faults_.size() == max_kinds) return void(++ungrouped_);
        group = faults_.emplace(fault.kind(), FaultGroup{{0, frame}, fault}).first;
    }
    FaultGroup& known = group->second;
    if (frame < known.first_frame) known.first_frame = frame, known.first = fault;  // it was settled late
    ++known.count;
}

std::string Survey::Tally::to_text() const {
    return count == 1 ? fmt::format("frame {}", first_frame)
                      : fmt::format("{} frames, first frame {}", count, first_frame);
}

std::string Survey::faults_text() const {
    std::multimap<std::uint64_t, const FaultGroup*> in_order;
    for (const auto& [kind, group] : faults_) in_order.emplace(group.first_frame, &group);
    std::string text;
    for (const auto& [frame, group] : in_order)
        text += fmt::format("  {}: {}\n    {}\n", group->first.title(), group->to_text(), group->first.words());
    if (ungrouped_)
        text += fmt::format("  and {} with more kinds of fault than can be listed\n", counted(ungrouped_, "frame"));
    return text.empty() ? text : "\nFaults\n" + text;
}

std::string Survey::notes_text() const {
    std::string text;
    for (std::size_t i = 0; i < notes_.size(); ++i)
        if (notes_[i].count)
            text +=
                fmt::format("  {}: {}\n    {}\n", hardware_notes[i].id, notes_[i].to_text(), hardware_notes[i].text);
    return text.empty() ? text : "\nWhat a hardware NIC may refuse\n" + text;
}

std::string Survey::to_text() const { return flows_.to_text() + faults_text() + notes_text(); }

}  // namespace rocerx::diagnose
