#include "pipeline/model.hpp"

#include <fmt/core.h>

#include <map>

namespace rocerx::test {

Scenario::Scenario(std::uint64_t seed, Kind kind, Transport transport) : random{seed} {
    const bool one_packet = transport == Transport::uc && kind == Kind::immediate;
    message_size = one_packet ? pick({9, 248}) : pick({8, 61, 256, 257, 700, 1900});
    const std::int64_t packets = transport == Transport::ud ? 1 : (message_size + 8 + 255) / 256;
    restarts = transport != Transport::rc && chance(30);
    pauses = chance(30);
    // Without a pause, an acquisition shorter than the window cannot always be told from late packets of the last.
    per_buffer = restarts && !pauses ? pick({100, 173}) : pick({1, 2, 5, 16, 64, 173});
    if (restarts && per_buffer < 16) per_buffer = 16;
    acquisitions = 3 + 300 / per_buffer / packets;
    burst = pick({1, 7, 64, 256});
    loss = pick({0, 0, 1, 5});
    duplicates = pick({0, 0, 3});
    corruption = pick({0, 0, 2});
    reordering = pick({0, 0, 10});
    stalls = pick({0, 0, 0, 30});
    outage = !restarts && chance(15);
    configure(kind, transport);
}

void Scenario::configure(Kind kind, Transport transport) {
    const std::uint64_t bytes = per_buffer * message_size;
    config = kind == Kind::write    ? region(bytes, transport)
             : kind == Kind::packed ? packed(bytes + random() % 300, transport)
                                    : slots(per_buffer, transport);
    if (config.layout() == Layout::slots) config.message_size = message_size;
    if (kind == Kind::arrival) config.placement = Placement::arrival;
    if (kind == Kind::immediate) config.placement = Placement::immediate, config.counter = {.shift = 8};
    if (kind == Kind::counter) {
        config.placement = Placement::counter;
        config.counter = {.width = std::uint32_t(pick({2, 4, 8})), .big_endian = chance(50), .strip = 8};
    }
    config.first_psn = pick({0, 0xffffff - random() % 300, random() % 0xffffff});
    config.buffers = pick({2, 3, 4, 40});
    config.reorder_window = pick({32, 64});
    if (pauses) config.acquisition_gap = 5ms;
}

std::vector<std::pair<std::int64_t, Bytes>> Scenario::acquisition(Source& source, std::int64_t number) const {
    if (restarts) source.headers.psn = wire::Psn{config.first_psn.value_or(0)}, source.count = 0;
    std::vector<std::pair<std::int64_t, Bytes>> packets;
    for (std::int64_t id = number * per_buffer; id < (number + 1) * per_buffer; ++id)
        for (Bytes& frame : source.message(id, message_size)) packets.emplace_back(id, std::move(frame));
    return packets;
}

Frames Scenario::disturb(const std::vector<std::pair<std::int64_t, Bytes>>& packets) {
    constexpr unsigned longest_delay = 8;
    std::multimap<std::size_t, Bytes> by_arrival;
    const std::size_t outage_begin = outage ? random() % packets.size() : packets.size();
    const std::size_t outage_end = outage_begin + random() % (3 * per_buffer);
    for (std::size_t i = 0; i < packets.size(); ++i) {
        const auto& [id, frame] = packets[i];
        const bool lost = chance(loss) || (i >= outage_begin && i < outage_end), bad = chance(corruption);
        if (lost || bad) damaged.insert(id);
        if (lost) continue;
        const std::size_t arrival = i + (chance(reordering) ? random() % longest_delay : 0);
        by_arrival.emplace(arrival, bad ? corrupted(frame) : frame);
        if (!bad && chance(duplicates)) by_arrival.emplace(arrival + random() % longest_delay, frame);
    }
    Frames frames;
    for (auto& entry : by_arrival) frames.push_back(std::move(entry.second));
    return frames;
}

std::string Scenario::describe() const {
    return fmt::format(
        "{} x {} bytes in {} buffers, window {}, burst {}; loss {}, duplicates {}, corruption {}, reordering {}, "
        "stalls {}; restarts {}, pauses {}, outage {}\n",
        per_buffer, message_size, config.buffers, config.reorder_window, burst, loss, duplicates, corruption,
        reordering, stalls, restarts, pauses, outage);
}

void Scenario::play(Rig& rig) {
    std::vector<std::pair<std::int64_t, Bytes>> packets;
    for (std::int64_t number = 0; number < acquisitions; ++number) {
        for (auto& packet : acquisition(rig.source, number)) packets.push_back(std::move(packet));
        if (!pauses && number + 1 < acquisitions) continue;
        const Frames frames = disturb(std::exchange(packets, {}));
        for (std::size_t at = 0; at < frames.size(); at += 256) {
            rig.hold(chance(stalls));
            rig.feed(Frames{frames.begin() + at, frames.begin() + std::min(at + 256, frames.size())}, burst);
        }
        if (pauses) rig.wait(chance(20) ? 2000ms : 6ms);
    }
    rig.finish();
}

}  // namespace rocerx::test
