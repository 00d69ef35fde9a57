#include "demo_verifier.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <rocerx/error.hpp>

#include "traffic_pattern.hpp"

namespace rocerx::send {
namespace {

std::vector<Hole> slot_by_slot(std::span<const Hole> runs) {
    std::vector<Hole> holes;
    for (const Hole& run : runs)
        for (std::uint64_t i = 0; i < run.count; ++i) holes.push_back({run.first + i, 1, run.cause});
    return holes;
}

}  // namespace

Verifier::Verifier(const StreamConfig& stream, const FaultOptions& faults)
    : qpn_{stream.qpn},
      slot_size_{stream.message_size},
      slots_{stream.messages_per_buffer},
      faults_{faults, stream.qpn} {}

void Verifier::check(const Buffer& buffer) {
    if (buffer.info().sequence != acquisition_) fail(fmt::format("buffer {} came instead", buffer.info().sequence));
    if (buffer.bytes().size() != slots_ * slot_size_) fail(fmt::format("it has {} bytes", buffer.bytes().size()));

    const std::vector<Hole> expected = expected_holes(), listed = slot_by_slot(buffer.missing());
    const auto [due, seen] = std::ranges::mismatch(expected, listed, {}, &Hole::first, &Hole::first);
    if (due != expected.end() && (seen == listed.end() || due->first < seen->first))
        fail(fmt::format("slot {} was {} and is not listed as missing", due->first,
                         due->cause == HoleCause::bad_icrc ? "corrupted" : "lost"));
    if (seen != listed.end()) fail(fmt::format("slot {} was sent intact and is listed as missing", seen->first));
    // A receiver cannot always tell which slot a corrupted packet was for, but it must not invent a cause.
    for (std::size_t i = 0; i < listed.size(); ++i)
        if (listed[i].cause != expected[i].cause && listed[i].cause != HoleCause::never_arrived)
            fail(fmt::format("slot {} is wrongly put down to {}", listed[i].first, name(listed[i].cause)));
    check_bytes(buffer, expected);
    ++acquisition_;
}

std::vector<Hole> Verifier::expected_holes() {
    std::vector<Hole> holes;
    while (faults_.peek().transmission < (acquisition_ + 1) * slots_) {
        const auto event = faults_.pop();
        if (event.fault == Fault::loss) holes.push_back({event.transmission % slots_, 1, HoleCause::never_arrived});
        if (event.fault == Fault::corrupt) holes.push_back({event.transmission % slots_, 1, HoleCause::bad_icrc});
    }
    return holes;
}

void Verifier::check_bytes(const Buffer& buffer, const std::vector<Hole>& holes) const {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(buffer.bytes().data());
    auto hole = holes.begin();
    for (std::uint64_t slot = 0; slot < slots_; ++slot) {
        const std::span message{bytes + slot * slot_size_, slot_size_};
        if (hole != holes.end() && hole->first == slot) {
            if (std::ranges::any_of(message, std::identity{})) fail(fmt::format("missing slot {} is not zeroed", slot));
            ++hole;
        } else if (!Pattern{qpn_, acquisition_ * slots_ + slot}.matches(message)) {
            fail(fmt::format("slot {} does not hold what was sent", slot));
        }
    }
}

void Verifier::fail(const std::string& problem) const {
    throw Error{fmt::format("mismatch in acquisition {}: {}", acquisition_, problem)};
}

}  // namespace rocerx::send
