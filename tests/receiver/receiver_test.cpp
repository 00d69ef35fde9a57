// The public API, over a capture and over a virtual link.
#include <gtest/gtest.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <rocerx/rocerx.hpp>
#include <thread>

#include "capture/writer.hpp"
#include "dpdk/transmitter.hpp"
#include "wire/builder.hpp"

namespace rocerx {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t message_size = 100, per_buffer = 4;
constexpr auto patience = 60s;

StreamConfig stream_config(const std::string& name = "a", std::uint32_t qpn = 2) {
    return {.name = name,
            .qpn = qpn,
            .qkey = 7,
            .message_size = message_size,
            .messages_per_buffer = per_buffer,
            .first_psn = 0,
            .timeout = 1h};
}

std::uint8_t fill_of(std::uint64_t psn) { return psn % 255 + 1; }

std::uint32_t build_frame(std::uint8_t* out, std::uint32_t psn, std::uint32_t qpn) {
    const wire::Route route{.source_ip = IpAddress::parse("192.0.2.1").value_or(IpAddress{}),
                            .destination_ip = IpAddress::parse("192.0.2.2").value_or(IpAddress{})};
    const std::vector<std::uint8_t> payload(message_size, fill_of(psn));
    return wire::build(out, route, {.opcode = 0x64, .qpn = qpn, .psn = wire::Psn{psn}, .qkey = 7}, payload,
                       kernels::choose());
}

/// Whether the first `present` slots hold their messages, and the others zeros.
bool is_right(const Buffer& buffer, std::uint32_t present = per_buffer) {
    std::vector<std::byte> wanted(per_buffer * message_size);
    for (std::uint32_t slot = 0; slot < present; ++slot)
        std::fill_n(&wanted[slot * message_size], message_size, std::byte{fill_of(buffer.info().first_psn + slot)});
    return std::ranges::equal(buffer.bytes(), wanted);
}

Buffer take(const Stream& stream, std::chrono::nanoseconds timeout = patience) {
    Next next = stream.next(timeout);
    if (!next.buffer) throw Error{"no buffer came"};
    return *next.buffer;
}

bool is_readable(int fd, std::chrono::milliseconds timeout = {}) {
    pollfd watched{.fd = fd, .events = POLLIN};
    return poll(&watched, 1, static_cast<int>(timeout.count())) == 1;
}

class ReceiverOverCapture : public testing::Test {
protected:
    ~ReceiverOverCapture() override { unlink(file_.c_str()); }

    /// Each of `streams` QPNs from 2 on gets `messages`.
    ReceiverOptions capture(std::uint32_t messages, std::uint32_t streams = 1) {
        capture::PcapWriter writer{file_};
        std::array<std::uint8_t, 512> room{};
        std::uint8_t* frame = room.data() + kernels::slack;
        for (std::uint32_t i = 0; i < messages * streams; ++i)
            writer.write({frame, build_frame(frame, i / streams, 2 + i % streams)}, 1s + i * 1us);
        writer.flush();
        return {.pcap = file_};
    }

    const std::filesystem::path file_ = testing::TempDir() + "receiver-" + std::to_string(getpid()) + ".pcap";
};

TEST_F(ReceiverOverCapture, ALoopNeedsOnlyOneBuffer) {
    Config config{.streams = {stream_config()}};
    config.streams[0].buffers = 1;
    Receiver receiver{config, capture(400)};
    receiver.start();
    std::uint64_t sequence = 0;
    for (const auto& buffer : receiver.stream("a")) {
        EXPECT_EQ(buffer.info().sequence, sequence++);
        EXPECT_TRUE(is_right(buffer));
    }
    EXPECT_EQ(sequence, 100U);
    EXPECT_EQ(receiver.statistics().ledger.accepted, 400U);
}

TEST_F(ReceiverOverCapture, TellsATimeoutFromTheEnd) {
    Receiver receiver{{.streams = {stream_config()}}, capture(0)};
    const Stream stream = receiver.stream("a");
    for (const Next& next : {stream.try_next(), stream.next(1ms), stream.next(-1s), receiver.next(1ms)})
        EXPECT_FALSE(next || next.ended);
    receiver.start();
    EXPECT_TRUE(stream.next(std::chrono::nanoseconds::max()).ended);
    EXPECT_TRUE(receiver.next(0s).ended);
}

TEST_F(ReceiverOverCapture, RefusesMisuse) {
    const ReceiverOptions options = capture(0);
    EXPECT_THROW((Receiver{{.streams = {stream_config("a"), stream_config("b")}}, options}), ConfigError);
    EXPECT_THROW((Receiver{{.streams = {stream_config()}}}), Error) << "ports need an EAL";
    Receiver receiver{{.streams = {stream_config()}}, options};
    EXPECT_THROW(receiver.stream("b"), ConfigError);
    EXPECT_THROW(receiver.poll(), Error);
    receiver.start();
    EXPECT_THROW(receiver.start(), Error);
}

TEST_F(ReceiverOverCapture, SeveralConsumersGetEachBufferOnce) {
    Receiver receiver{{.streams = {stream_config()}}, capture(8000)};
    std::vector<std::atomic<int>> seen(2000);
    {
        std::array<std::jthread, 4> consumers;
        for (auto& consumer : consumers)
            consumer = std::jthread([&] {
                for (const auto& buffer : receiver.stream("a")) seen.at(buffer.info().sequence) += is_right(buffer);
            });
        receiver.start();
    }
    EXPECT_EQ(std::count(seen.begin(), seen.end(), 1), 2000);
}

TEST_F(ReceiverOverCapture, OneThreadServesManyStreams) {
    Config config;
    for (std::uint32_t i = 0; i < 70; ++i) config.streams.push_back(stream_config(std::to_string(i), 2 + i));
    Receiver receiver{config, capture(40, 70)};
    receiver.start();
    std::vector<std::uint64_t> counts(70);
    for (Next next; (next = receiver.next(patience)).buffer; next = {})
        EXPECT_EQ(next.buffer->info().sequence, counts.at(next.stream)++);
    EXPECT_EQ(counts, std::vector<std::uint64_t>(70, 10));
}

TEST_F(ReceiverOverCapture, ADescriptorMissesNothing) {
    Receiver receiver{{.streams = {stream_config()}}, capture(8000)};
    const Stream stream = receiver.stream("a");
    EXPECT_EQ(stream.fd(), stream.fd());
    EXPECT_FALSE(stream.try_next());
    EXPECT_FALSE(is_readable(stream.fd()));
    receiver.start();
    int buffers = 0;
    for (Next next; !next.ended;) {
        ASSERT_TRUE(is_readable(stream.fd(), patience));
        while ((next = stream.try_next())) ++buffers;
    }
    EXPECT_EQ(buffers, 2000);
    EXPECT_TRUE(is_readable(stream.fd(), patience)) << "the end stays visible";
}

TEST_F(ReceiverOverCapture, FillsTheApplicationsMemoryAtAnyAlignment) {
    constexpr std::size_t size = message_size * per_buffer;
    constexpr std::byte guard{0xee};
    std::vector<std::byte> memory(2 * size + 3, guard);
    Config config{.streams = {stream_config()}};
    config.streams[0].buffers = 2;
    config.streams[0].memory = {{&memory[1], size}, {&memory[size + 2], size}};
    Receiver receiver{config, capture(42)};
    receiver.start();
    for (const auto& buffer : receiver.stream("a")) {
        EXPECT_EQ(buffer.bytes().data(), config.streams[0].memory[buffer.info().sequence % 2].data());
        EXPECT_TRUE(is_right(buffer, buffer.info().sequence < 10 ? per_buffer : 2));
    }
    EXPECT_EQ((std::array{memory[0], memory[size + 1], memory.back()}), (std::array{guard, guard, guard}));
}

TEST_F(ReceiverOverCapture, BuffersAndStreamsOutliveAReceiverThatWasWaitingForThem) {
    std::optional<Receiver> receiver{std::in_place, Config{.streams = {stream_config()}}, capture(400)};
    const Stream stream = receiver->stream("a");
    receiver->start();
    const std::array held{take(stream), take(stream), take(stream), take(stream)};
    receiver.reset();
    for (const Buffer& buffer : held) EXPECT_TRUE(is_right(buffer));
    stream.flush();
    EXPECT_TRUE(stream.try_next().ended);
    EXPECT_EQ(stream.config().qpn, 2U);
}

TEST_F(ReceiverOverCapture, AFailureFollowsTheBuffers) {
    const ReceiverOptions options = capture(4);
    std::FILE* file = std::fopen(file_.c_str(), "a");
    std::fputs(std::string(200, '\xff').c_str(), file);
    std::fclose(file);
    Receiver receiver{{.streams = {stream_config()}}, options};
    receiver.start();
    EXPECT_TRUE(is_right(take(receiver.stream("a"))));
    EXPECT_THROW(receiver.stream("a").next(), Error);
}

TEST_F(ReceiverOverCapture, ALogThatThrowsCostsNothing) {
    ReceiverOptions options = capture(4, 2);
    std::thread::id logger;
    options.log = [&](Severity, std::string_view) {
        logger = std::this_thread::get_id();
        throw std::runtime_error{"the log is broken"};
    };
    Receiver receiver{{.streams = {stream_config()}}, options};
    receiver.start();
    EXPECT_TRUE(is_right(take(receiver.stream("a"))));
    EXPECT_FALSE(receiver.stream("a").next());
    EXPECT_NE(logger, std::thread::id{}) << "the unknown QP is explained before the end";
}

/// Two ports joined back to back.
class Bench {
public:
    Bench() { config.ports = {{.name = "p", .device = link_.receiver_device()}}; }

    void send(std::uint32_t first_psn, std::uint32_t count) {
        std::span<std::uint8_t* const> rooms;
        while (rooms.empty()) rooms = transmitter_.reserve();
        std::vector<std::uint32_t> sizes;
        for (std::uint32_t i = 0; i < count; ++i) sizes.push_back(build_frame(rooms[i], first_psn + i, 2));
        transmitter_.send(sizes);
    }

    Config config{.streams = {stream_config()}};

private:
    dpdk::VirtualLink link_;
    dpdk::Transmitter transmitter_{{.device = link_.sender_device()}};
};

void await_frames(const Receiver& receiver, std::uint64_t frames) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (receiver.statistics().ledger.frames < frames && std::chrono::steady_clock::now() < deadline)
        std::this_thread::sleep_for(1ms);
}

Eal make_eal() {
    const std::string lcores = "(0-1)@" + std::to_string(sched_getcpu());
    return Eal{{}, {"--no-huge", "-m", "256", "--no-pci", "--no-shconf", "--no-telemetry", "--lcores", lcores}};
}

class ReceiverOnPorts : public testing::Test {
protected:
    static void SetUpTestSuite() { static const Eal eal = make_eal(); }
    Bench bench_;
};

TEST_F(ReceiverOnPorts, FlushAndResyncHaveActedWhenTheyReturn) {
    Receiver receiver{bench_.config};
    const Stream stream = receiver.stream("a");
    receiver.start();
    bench_.send(0, 3);
    await_frames(receiver, 3);
    stream.flush();
    const Buffer flushed = take(stream, 0s);
    EXPECT_EQ(flushed.info().closed, CloseReason::flush);
    EXPECT_TRUE(is_right(flushed, 3));

    stream.resync();
    bench_.send(0, 4);
    EXPECT_TRUE(is_right(take(stream)));
}

TEST_F(ReceiverOnPorts, StopFromAnotherThreadDeliversAndWakesConsumers) {
    Receiver receiver{bench_.config, {.lcores = {1}}};
    receiver.start();
    auto consumer = std::async(std::launch::async, [stream = receiver.stream("a")] {
        std::vector<CloseReason> reasons;
        for (const auto& buffer : stream) reasons.push_back(buffer.info().closed);
        return reasons;
    });
    bench_.send(0, 6);
    std::jthread{[&] { receiver.stop(); }}.join();
    EXPECT_EQ(consumer.get(), (std::vector{CloseReason::full, CloseReason::shutdown}));
}

TEST_F(ReceiverOnPorts, HeldBuffersAreNeverOverwritten) {
    Receiver receiver{bench_.config, {.polled = true}};
    const Stream stream = receiver.stream("a");
    receiver.start();
    bench_.send(0, 24);
    EXPECT_EQ(receiver.poll(), 24U);
    std::vector held{take(stream, 0s), take(stream, 0s), take(stream, 0s), take(stream, 0s)};
    EXPECT_EQ(receiver.statistics().ledger[Drop::no_buffer], 8U);
    for (const Buffer& buffer : held) EXPECT_TRUE(is_right(buffer));

    held.clear();
    bench_.send(24, 4);
    receiver.poll();
    stream.flush();
    receiver.poll();
    EXPECT_EQ(take(stream, 0s).info().sequence, 6U);
}

TEST_F(ReceiverOnPorts, APortServesOneReceiverAfterAnother) {
    for (int run = 0; run < 10; ++run) {
        Receiver receiver{bench_.config};
        receiver.start();
        bench_.send(0, 4);
        EXPECT_TRUE(is_right(take(receiver.stream("a"))));
    }
}

TEST(ReceiverAndEal, ABufferOutlivesBoth) {
    const Buffer held = [] {
        const Eal eal = make_eal();
        Bench bench;
        Receiver receiver{bench.config};
        receiver.start();
        bench.send(0, 4);
        return take(receiver.stream("a"));
    }();
    EXPECT_TRUE(is_right(held));
}

}  // namespace
}  // namespace rocerx
