// How a stream hands its next packets to the kernel as a streak, and writes down what that took.
#include "pipeline/stream.hpp"

namespace rocerx::pipeline {
namespace {

/// In packets. Fewer do not pay for opening a streak, and more would take long to write down.
constexpr std::uint64_t shortest = 3, longest = 1024;
/// As many packets as no streak reaches.
constexpr std::uint32_t endless = 1U << 31;

enum PartIndex : unsigned { first_part, middle_part, last_part };

/// Whether a kernel can compare such frames with it, and read no further than their slack.
bool suits_a_streak(const HeaderMemo& memo) {
    return !memo.empty() && memo.frame_size + kernels::slack >= kernels::Pattern::size;
}

}  // namespace

void Stream::lay_out(unsigned index, const HeaderMemo& memo, std::uint32_t packets, unsigned next) noexcept {
    kernels::Part& part = streak().parts[index];
    part.pattern = &memo;
    context_.kernel.prepare(part.shape, memo.offsets(index == first_part ? assembly_.strip() : 0));
    part.ring = &context_.unwanted_fingerprint;
    part.ring_mask = part.bias_step = 0;
    part.packets = packets;
    part.counted = false;
    part.next = &streak().parts[next];
}

// Messages like the one that has just ended. False unless the memos have all their packets.
bool Stream::lay_out_messages(const HeaderMemo& last) noexcept {
    if (cycle_.packets == 1) {
        lay_out(first_part, last, endless, first_part);
        return true;
    }
    const HeaderMemo &first = memos_[first_part], &middle = memos_[middle_part];
    const std::uint32_t middles = cycle_.packets - 2;
    if (first.empty() || (middles && middle.empty())) return false;
    const wire::Packet model = first.model();
    if (model.op.last || (model.op.reth && model.write_length() != cycle_.length)) return false;
    lay_out(first_part, first, 1, middles ? middle_part : last_part);
    if (middles) lay_out(middle_part, middle, middles, last_part);
    lay_out(last_part, last, 1, first_part);
    return true;
}

// Behind the end of a message come more like it; behind a middle packet, the other middle ones.
void Stream::open_streak(const wire::Frame& frame, const HeaderMemo& memo, std::uint64_t offset) noexcept {
    const wire::Packet packet = memo.packet(frame);
    placement::Fragment fragment = assembly_.fragment(packet, {});
    fragment.offset = offset;
    const std::uint64_t length = fragment.last ? offset + fragment.size : fragment.size;
    std::uint64_t room = with_placer([&](const auto& placer) { return placer.room_behind(fragment, streak().end); });
    if (!fragment.last) room = std::min(room, assembly_.room());
    if (room < length || !length || !suits_a_streak(memo)) return;

    const std::uint32_t per_message = fragment.last ? assembly_.packets_up_to(fragment) : 1;
    const std::uint64_t packets =
        std::min({room / length * per_message, longest, std::uint64_t{wire::Psn::mask - packet.psn().value()},
                  reliable_ ? responder_.room() : longest});
    if (packets < shortest) return;
    const HeaderMemo& first = fragment.last ? memos_[first_part] : memo;
    cycle_ = {fragment.last ? per_message : endless, std::uint32_t(length), std::uint32_t(first.offsets(0).payload)};
    if (!fragment.last) lay_out(middle_part, memo, endless, middle_part);
    if (fragment.last && !lay_out_messages(memo)) return;

    kernels::Streak& opened = streak();
    opened.part = &opened.parts[fragment.last ? first_part : middle_part];
    recorded_ = opened.psn = packet.psn().value() + 1;
    opened.limit = opened.psn + packets;
    opened.turn = opened.psn + std::min<std::uint64_t>(opened.part->packets, packets);
    opened.psn_mask = wire::Psn::mask;
    opened.psn_words = 0;
    with_placer([&](auto& placer) { placer.number(opened, cycle_); });
}

void Stream::commit_streak() noexcept {
    kernels::Streak& taken = streak();
    const placement::Stretch stretch =
        assembly_.take_from_streak(taken.psn - std::exchange(recorded_, taken.psn), cycle_, taken);
    last_heard_ = taken.burst_time;
    with_placer([&](auto& placer) { placer.commit(stretch, cycle_); });
    if (!config_.rkey) {
        context_.accounts.accept_held(std::exchange(held_, stretch.open_packets));
        context_.accounts.hold_accepted(held_);
    }
    const bool ack_requested = std::exchange(taken.psn_words, 0) & 0x80;
    if (reliable_ && responder_.executed(stretch.packets, stretch.ended, ack_requested)) queue_reply();
}

}  // namespace rocerx::pipeline
