// What a replay cannot show: a tap that runs ahead of drain(), or beside it, and the drops that only a live run has.
#include "diagnose/drop_watch.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <thread>

#include "capture/reader.hpp"
#include "diagnose/host_checks.hpp"
#include "wire/builder.hpp"

namespace rocerx::diagnose {
namespace {

class Diagnose : public testing::Test {
protected:
    Diagnose() { std::filesystem::create_directories(folder); }
    ~Diagnose() override { std::filesystem::remove_all(folder); }

    /// Valid until the next call.
    wire::Frame frame(std::uint32_t psn) {
        const IpAddress address = IpAddress::parse("192.0.2.1").value_or(IpAddress{});
        std::uint8_t* data = &bytes[kernels::slack];
        const std::uint32_t size = wire::build(data, {.source_ip = address, .destination_ip = address},
                                               {.opcode = 0x64, .qpn = 2, .psn = wire::Psn{psn}},
                                               std::span{payload}.first(psn * 4 % payload.size()), kernels::choose());
        return {data, size};
    }

    static pipeline::Verdict dropped(Drop reason) { return {pipeline::Outcome::dropped, reason}; }

    std::filesystem::path folder = testing::TempDir() + "rocerx-diagnose-" + std::to_string(getpid());
    std::array<std::uint8_t, 1024> payload{};
    std::array<std::uint8_t, 2048> bytes{};
    std::string said;
    Log log = [this](Severity, std::string_view line) { said.append(line).append("\n"); };
};

TEST_F(Diagnose, EveryFrameIsCapturedIntactOrCountedWhileTheTapRunsBesideDrain) {
    constexpr std::uint32_t frames = 30000;
    DropWatch watch{{.capture = folder / "drops"}};
    pipeline::Tap& tap = watch.add_tap({});
    std::atomic<std::uint32_t> sent = 0;
    std::thread lcore{[&] {
        for (; sent < frames; ++sent) tap.observe(frame(sent), dropped(Drop::unknown_qp));
    }};
    while (sent < frames / 3) std::this_thread::yield();
    while (sent < frames) watch.drain({});
    lcore.join();
    watch.drain({});

    std::uint64_t read = 0;
    capture::Reader reader{folder / "drops"};
    for (auto burst = reader.next(); !burst.empty(); burst = reader.next()) {
        for (const wire::Frame& copy : burst) {
            const wire::Frame original = frame(wire::load32(copy.data + 50));
            ASSERT_TRUE(std::equal(copy.data, copy.data + copy.size, original.data, original.data + original.size));
            ++read;
        }
    }
    EXPECT_EQ(watch.counters().captured, read);
    EXPECT_GT(watch.counters().overflow, 0);
    EXPECT_EQ(read + watch.counters().overflow, frames);
}

TEST_F(Diagnose, OverflowIsNotBlamedOnTheSender) {
    DropWatch watch{{.listen = true}};
    pipeline::Tap& tap = watch.add_tap({});
    for (std::uint32_t psn = 0; psn < 16000; ++psn) {
        tap.observe(frame(psn), dropped(Drop::unknown_qp));
        if (psn == 15000) watch.drain({});
    }
    watch.drain({});
    for (const char* part : {"0 to 15999, no gaps", " 0 wrong\n", "too fast to be summarised"})
        EXPECT_NE(watch.summary().find(part), std::string::npos) << watch.summary();
}

TEST_F(Diagnose, AStrippedTagIsPutBack) {
    DropWatch watch{{.capture = folder / "drops"}};
    wire::Frame tagged = frame(1);
    tagged.stripped_tag = 0x6064;
    watch.add_tap({}).observe(tagged, dropped(Drop::unknown_qp));
    watch.drain({});
    capture::Reader reader{folder / "drops"};
    wire::Packet packet{};
    ASSERT_EQ(wire::parse(reader.next().front(), roce_udp_port, packet), std::nullopt);
    EXPECT_EQ(packet.tag, 0x6064);
}

TEST_F(Diagnose, ASlowConsumerReadsDifferentlyFromTheLossesOfTheNic) {
    DropWatch watch{{.log = log}};
    pipeline::Tap& tap = watch.add_tap({});
    for (int i = 0; i < 100; ++i) tap.observe(frame(1), dropped(Drop::no_buffer));
    watch.drain({});
    EXPECT_EQ(std::ranges::count(said, '\n'), 1);
    EXPECT_NE(said.find("no_buffer: free buffers is 0, expected 1 or more: the consumer is too slow"),
              std::string::npos);
    for (const auto& loss : port_counter_info) EXPECT_EQ(said.find(loss.name), std::string::npos);
}

TEST_F(Diagnose, TheChecksAtTheStartSpeakOnlyOfACardInUse) {
    const auto card = folder / "sys/bus/pci/devices/0000:3b:00.0";
    std::filesystem::create_directories(card);
    std::ofstream{card / "vendor"} << "0x15b3\n";
    std::ofstream{card / "class"} << "0x020000\n";
    std::ofstream{card / "roce_enable"} << "1\n";
    warn_about_host({.eal = {"--no-pci"}}, log, folder);
    EXPECT_EQ(said, "");
    warn_about_host({}, log, folder);
    EXPECT_NE(said.find("roce: 0000:3b:00.0: RoCE is on"), std::string::npos) << said;
}

}  // namespace
}  // namespace rocerx::diagnose
