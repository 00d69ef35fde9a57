// A kernel that follows a streak must take most packets, and decide each as the stream itself would have.
#include <gtest/gtest.h>

#include <random>

#include "pipeline/rig.hpp"

namespace rocerx::test {
namespace {

struct Kind {
    const char* name;
    StreamConfig config;
    std::size_t message_size;
};

std::vector<Kind> kinds() {
    const auto sized = [](std::size_t size, Transport transport, Placement placement = Placement::psn,
                          CounterField counter = {}) {
        StreamConfig config = slots(400, transport);
        config.message_size = size;
        config.placement = placement;
        config.counter = counter;
        return config;
    };
    using enum Transport;
    StreamConfig unchecked = sized(64, ud), flagging = unchecked;
    unchecked.icrc = IcrcPolicy::off;
    flagging.icrc = IcrcPolicy::flag;
    return {{"UD", sized(101, ud), 101},
            {"UD by immediate", sized(72, ud, Placement::immediate, {.shift = 4}), 72},
            {"UD by counter",
             sized(72, ud, Placement::counter, {.offset = 1, .width = 2, .big_endian = false, .strip = 5}), 72},
            {"UD by arrival", sized(9, ud, Placement::arrival), 9},
            {"UD with no ICRC check", unchecked, 64},
            {"UD that flags", flagging, 64},
            {"UD packed", packed(40'000), 100},
            {"UC", sized(700, uc), 700},
            {"UC by counter", sized(600, uc, Placement::counter, {.strip = 8}), 600},
            {"UC WRITE", region(40'000), 100},
            {"RC", sized(256, rc), 256},
            {"RC of two packets", sized(300, rc), 300},
            {"RC packed", packed(200'000, rc), 512},
            {"RC WRITE", region(300'000, rc), 800},
            {"RC WRITE of long messages", region(600'000, rc), 20'000}};
}

Frames traffic(Source source, const Kind& kind, std::size_t packets) {
    Frames frames;
    for (std::int64_t id = 0; frames.size() < packets; ++id)
        for (Bytes& frame : source.message(id, kind.message_size)) frames.push_back(std::move(frame));
    return frames;
}

/// With one bit changed, and an ICRC that holds wherever the frame still has one.
Bytes altered(const Bytes& frame, std::size_t at, unsigned bit) {
    Bytes room(frame.size() + 2 * kernels::slack);
    std::uint8_t* const data = room.data() + kernels::slack;
    std::ranges::copy(frame, data);
    data[at] ^= 1 << bit;
    if (wire::Packet packet{}; !wire::parse({data, std::uint32_t(frame.size())}, 0, packet))
        wire::store_le(data + (packet.ip - data) + packet.covered_size, kernels::choose().icrc(packet.covered()));
    return {data, data + frame.size()};
}

class Streaks : public testing::TestWithParam<const kernels::Kernel*> {
protected:
    void SetUp() override {
        if (!GetParam()->follow) GTEST_SKIP() << "this kernel follows no streaks";
        watched_ = *GetParam();
        watched_.follow = [](auto... all) { return count(GetParam()->follow(all...)); };
        watched_.follow_many = [](auto... all) { return count(GetParam()->follow_many(all...)); };
    }

    pipeline::Setup with_streaks() const {
        followed = 0;
        return {.kernel = &watched_, .copy_with_kernel = true};
    }

    static inline std::atomic<std::size_t> followed;

private:
    static std::size_t count(std::size_t frames) { return followed += frames, frames; }

    kernels::Kernel watched_{};
};

void play(Rig& rig, const Frames& frames, std::size_t burst) {
    rig.feed(frames, burst);
    rig.finish();
}

TEST_P(Streaks, TakeMostPacketsAndGiveTheSameAcrossBuffersAndThePsnWrap) {
    for (Kind kind : kinds()) {
        kind.config.first_psn = 0xffff00;
        const Frames frames = traffic(Source{kind.config}, kind, 3000);
        for (const std::size_t burst : {1, 13, 512}) {
            for (const auto helpers : {std::optional<unsigned>{}, {2}}) {
                Rig one_by_one{kind.config}, in_streaks{kind.config, with_streaks(), helpers};
                play(one_by_one, frames, burst);
                play(in_streaks, frames, burst);
                EXPECT_TRUE(in_streaks.agrees_with(one_by_one)) << kind.name << ", bursts of " << burst;
                EXPECT_GT(in_streaks.ledger().accepted, frames.size() * 9 / 10) << kind.name;
                EXPECT_TRUE(helpers || followed > frames.size() * 9 / 10) << kind.name << ": " << followed;
            }
        }
    }
}

TEST_P(Streaks, OverlookNoChangeToAHeader) {
    constexpr std::size_t longest_headers = 14 + 4 + 40 + 8 + 12 + 16, counter_bytes = 8;
    for (Kind kind : kinds()) {
        kind.config.messages_per_buffer = std::min<std::uint64_t>(kind.config.messages_per_buffer, 30);
        kind.config.buffer_size = std::min<std::uint64_t>(kind.config.buffer_size, 21'000);
        kind.config.buffers = 2;
        for (const bool ipv6 : {false, true}) {
            Source source{kind.config};
            if (ipv6)
                source.route = {.tag = 5,
                                .source_ip = IpAddress::parse("2001:db8::1").value(),
                                .destination_ip = IpAddress::parse("2001:db8::2").value()};
            const Frames clean = traffic(source, kind, 30);
            for (std::size_t at = 0; at < longest_headers + counter_bytes; ++at) {
                for (const std::size_t victim : {24, 24 + 1 + int(at % 3)}) {
                    Frames frames = clean;
                    if (at < frames[victim].size()) frames[victim] = altered(frames[victim], at, (at + victim) % 8);
                    Rig one_by_one{kind.config}, in_streaks{kind.config, with_streaks()};
                    play(one_by_one, frames, 64);
                    play(in_streaks, frames, 64);
                    ASSERT_GT(followed, 0U) << kind.name;
                    ASSERT_TRUE(in_streaks.agrees_with(one_by_one))
                        << kind.name << ", byte " << at << " of frame " << victim << ", IPv6 " << ipv6;
                }
            }
        }
    }
}

TEST_P(Streaks, TakeMostOfAShuffledBurstAndGiveTheSame) {
    std::minstd_rand random{5};
    for (const Kind& kind : kinds()) {
        const bool by_sequence = kind.config.layout() == Layout::slots && kind.config.placement != Placement::arrival;
        if (kind.config.transport != Transport::ud || !by_sequence) continue;
        Frames frames = traffic(Source{kind.config}, kind, 3000);
        for (std::size_t at = 0; at < frames.size(); at += 15) std::shuffle(&frames[at], &frames[at] + 15, random);
        frames[700] = corrupted(frames[700]);
        frames[1000] = frames[990];
        std::swap(frames[1400], frames[1500]);
        Rig one_by_one{kind.config}, in_streaks{kind.config, with_streaks()};
        play(one_by_one, frames, 100);
        play(in_streaks, frames, 100);
        EXPECT_TRUE(in_streaks.agrees_with(one_by_one)) << kind.name;
        EXPECT_GT(followed, frames.size() / 2) << kind.name;
    }
}

TEST_P(Streaks, ThatACrewSharedStillSeeAJump) {
    constexpr std::size_t packets = 40, size = packets * 256, shared = 30;
    const StreamConfig config = region(100 * size, Transport::rc);
    Rig alone{config}, helped{config, with_streaks(), 0};
    for (Rig* rig : {&alone, &helped}) {
        for (int id = 0; id < 5; ++id) rig->feed(rig->source.message(id, size), 10);
        const Frames frames = rig->source.message(5, size);
        rig->feed(Frames(frames.begin(), frames.begin() + 2));
        rig->feed(Frames(frames.begin() + 2, frames.begin() + 2 + shared));
        rig->feed(Frames(frames.begin() + 2 + shared, frames.end()));
        rig->source.headers.address += shared * size;
        play(*rig, rig->source.message(6, size), 10);
    }
    EXPECT_TRUE(helped.agrees_with(alone));
}

TEST_P(Streaks, OfInterleavedStreamsKeepApart) {
    for (const bool only_datagrams : {true, false}) {
        std::deque<Rig> together, alone;
        std::vector<Frames> sent;
        pipeline::Setup setup = with_streaks();
        for (Kind kind : kinds()) {
            if (only_datagrams && kind.config.transport != Transport::ud) continue;
            kind.config.qpn = 100 + sent.size();
            sent.push_back(traffic(Source{kind.config}, kind, 1000));
            sent.back().resize(1000);
            sent.back()[500] = corrupted(sent.back()[500]);
            setup.streams.push_back(together.emplace_back(kind.config).binding());
            alone.emplace_back(kind.config);
        }
        Rig lcore{slots(1), setup};
        for (std::size_t i = 0; i < 1000; i += 5) {
            Frames burst;
            for (std::size_t packet = i; packet < i + 5; ++packet)
                for (const Frames& frames : sent) burst.push_back(frames[packet]);
            lcore.feed(burst, burst.size());
            for (std::size_t s = 0; s < sent.size(); ++s) alone[s].feed(Frames(&sent[s][i], &sent[s][i] + 5));
        }
        lcore.finish();
        EXPECT_GT(followed, 700 * sent.size());
        for (std::size_t s = 0; s < sent.size(); ++s) {
            alone[s].finish();
            EXPECT_TRUE(together[s].buffers == alone[s].buffers) << "stream " << s;
        }
    }
}

INSTANTIATE_TEST_SUITE_P(Available, Streaks,
                         testing::ValuesIn(kernels::available().begin(), kernels::available().end()),
                         [](const auto& test) { return std::string{test.param->name}; });

}  // namespace
}  // namespace rocerx::test
