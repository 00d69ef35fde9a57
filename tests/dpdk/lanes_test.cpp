// Lcores, hand-offs, and the start and end of a run.
#include <random>
#include <rocerx/error.hpp>
#include <thread>

#include "dpdk/device.hpp"
#include "dpdk/sizing.hpp"
#include "rig.hpp"

namespace rocerx::dpdk::test {
namespace {

constexpr unsigned streams = 4, per_buffer = 200, buffers = 6;

/// Interleaved streams, each from its own sender, with loss, reordering, duplicates and corruption.
std::vector<std::pair<unsigned, Bytes>> faulty_traffic(const Config& config) {
    std::minstd_rand random{7};
    std::vector<std::pair<unsigned, Bytes>> frames;
    for (std::uint32_t psn = 0; psn < per_buffer * (buffers - 1); ++psn) {
        for (unsigned i = 0; i < streams; ++i) {
            // Among a sender's first packets, a stall of this machine would make a duplicate look like a restart.
            const auto fault = psn < 100 ? 99 : random() % 100;
            Bytes frame = frame_of(config.streams[i], psn, [i](wire::Route& route, wire::Headers&) {
                route.source_ip.bytes[15] = 2 + i;  // so that RSS picks another stream's queue
            });
            if (fault == 0) frame[80] ^= 1;
            if (fault == 1) frames.emplace_back(i, frame);
            if (fault > 0 && fault % 50 == 0) continue;
            frames.emplace_back(i, frame);
            if (fault < 6 && frames.size() > 40) std::swap(frames.back(), frames[frames.size() - 1 - random() % 40]);
        }
    }
    return frames;
}

struct Result {
    Ledger ledger;
    std::vector<Output> outputs;
};

/// Runs that traffic over two cards, while another thread reads the counters.
Result run_faulty(const Card& card, const EngineOptions& options, const std::function<void(Config&)>& arrange) {
    Connectx first{card}, second{card};
    Config config = make_config(first.device(), 0);
    config.ports[0].rx_descriptors = 4096;  // a hand-off ring then holds all the traffic, however late its lcore is
    for (unsigned i = 0; i < streams; ++i) config.streams.push_back(make_stream(i, 920, per_buffer));
    for (auto& stream : config.streams) stream.buffers = buffers;
    config.ports.push_back({.name = "second", .device = second.device()});
    if (arrange) arrange(config);

    Rig rig{config, options};
    const std::jthread observer{[&](const std::stop_token& stop) {
        for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds{1})) {
            const Ledger ledger = rig.engine.statistics().ledger;
            EXPECT_EQ(ledger.frames, ledger.accepted + ledger.control + ledger.total_dropped());
        }
    }};
    static const auto traffic = faulty_traffic(config);
    for (std::size_t i = 0; i < traffic.size(); ++i) {
        (config.streams[traffic[i].first].port == "second" ? second : first).arrive(traffic[i].second);
        if (i % 50 == 0) rig.engine.poll();
    }
    Result result{rig.finish().ledger};
    EXPECT_EQ(result.ledger.frames, traffic.size());
    for (Sink& sink : rig.sinks) result.outputs.push_back(sink.output());
    return result;
}

void expect_as_on_one_lcore(const Card& card, const EngineOptions& options,
                            const std::function<void(Config&)>& arrange = {}) {
    static const Result one = run_faulty({}, {.lcores = {1}}, {});
    ASSERT_GT(one.ledger[Drop::bad_icrc], 0);
    ASSERT_GT(one.ledger[Drop::duplicate], 0);
    ASSERT_GT(one.ledger.accepted, streams * per_buffer * (buffers - 2));
    const Result result = run_faulty(card, options, arrange);
    EXPECT_EQ(result.ledger.dropped, one.ledger.dropped);
    EXPECT_TRUE(result.ledger == one.ledger);
    EXPECT_TRUE(result.outputs == one.outputs);
}

TEST(SameOutput, WithAQueueForEachStream) {
    expect_as_on_one_lcore({}, {}, [](Config& config) {
        for (unsigned i = 0; i < streams; ++i) config.streams[i].source_ip = ip("192.0.2." + std::to_string(2 + i));
    });
}

TEST(SameOutput, WhenRssSendsEveryFrameToAWrongLcore) { expect_as_on_one_lcore({}, {}); }
TEST(SameOutput, OnAConnectx6) { expect_as_on_one_lcore({.generation = 6}, {}); }
TEST(SameOutput, WithFewerQueuesThanLcores) { expect_as_on_one_lcore({.max_rx_queues = 1}, {}); }
TEST(SameOutput, OnTheMainLcoreAlone) { expect_as_on_one_lcore({}, {.lcores = {0}}); }
TEST(SameOutput, WhenTheHostPolls) { expect_as_on_one_lcore({}, {.host_polls = true}); }

TEST(SameOutput, OnTwoPorts) {
    expect_as_on_one_lcore({}, {.lcores = {1, 2, 3}},
                           [](Config& config) { config.streams[1].port = config.streams[3].port = "second"; });
}

TEST(SameOutput, WithHelpers) {
    expect_as_on_one_lcore({}, {}, [](Config& config) {
        config.idle_sleep = {};
        config.streams[0].lcores = config.streams[1].lcores = {1, 2, 3};
        config.streams[2].lcores = {4, 2};
        config.streams[3].lcores = {3};
    });
}

TEST(Lanes, ServeAThousandStreamsOnOneLcore) {
    Connectx nic;
    Rig rig{make_config(nic.device(), 1024), {.lcores = {1}}};
    EXPECT_EQ(rig.engine.pipelines(), 1);
    for (std::uint32_t psn = 0; psn < 16; ++psn)
        for (const auto& stream : rig.config.streams) nic.arrive(frame_of(stream, psn));
    EXPECT_EQ(rig.finish().ledger.accepted, 16 * 1024);
    for (std::size_t i = 0; i < 1024; ++i) rig.expect_whole(i, 16);
}

TEST(Lanes, OnlyListenWithNoStream) {
    Connectx nic;
    Rig rig{make_config(nic.device(), 0)};
    nic.arrive(frame_of(make_stream(0), 0));
    EXPECT_EQ(rig.finish().ledger[Drop::unknown_qp], 1);
}

TEST(Lanes, AcknowledgeWithOrWithoutATransmitQueueOfTheirOwn) {
    for (const unsigned tx_queues : {1, 16}) {
        Connectx nic{{.max_tx_queues = tx_queues}};
        Config config = make_config(nic.device(), worker_lcores);
        for (auto& stream : config.streams) stream.transport = Transport::rc, stream.peer_qpn = stream.qpn;
        Rig rig{config};
        for (const auto& stream : config.streams) nic.arrive(frame_of(stream, 0));
        std::size_t acks = 0;
        wait_until([&] { return (acks += nic.sent().size()) >= worker_lcores; });
        EXPECT_EQ(rig.finish().ports[0].tx_dropped, 0);
    }
}

TEST(Lanes, CountRepliesThatThePortWillNotTake) {
    Connectx nic{{.max_tx_queues = 0}};
    Config config = make_config(nic.device(), 1);
    config.streams[0].transport = Transport::rc;
    config.streams[0].peer_qpn = 7;
    Rig rig{config};
    nic.arrive(frame_of(config.streams[0], 0));
    EXPECT_EQ(rig.finish().ports[0].tx_dropped, 1);
}

/// Holds up its lcore at the first frame.
struct Stall final : pipeline::Tap {
    std::atomic<bool> stalled = false, released = false;
    void observe(const wire::Frame&, const pipeline::Verdict&) noexcept override {
        stalled = true;
        while (!released) std::this_thread::yield();
    }
};

TEST(Lanes, CountWhatAFullHandoffRingRefuses) {
    Connectx nic{{.max_rx_queues = 1}};
    const auto before = Holdings::now();
    Config config = make_config(nic.device(), 2);
    config.ports[0].rx_descriptors = 64;
    config.streams[1].messages_per_buffer = 1000;
    Sink near{config.streams[0]}, far{config.streams[1]};
    Stall stall;
    Engine engine{config, {}};
    engine.start({{&near, &far}, {nullptr, &stall}, true});
    nic.arrive(frame_of(config.streams[1], 0));
    wait_until([&] { return stall.stalled.load(); });
    for (std::uint32_t psn = 1; psn <= 100; ++psn) nic.arrive(frame_of(config.streams[1], psn));
    wait_until([&] { return engine.statistics().ledger[Drop::handoff_full] == 100 - 64; });
    stall.released = true;
    engine.stop();
    EXPECT_EQ(engine.statistics().ledger.accepted, 1 + 64);
    EXPECT_EQ(far.output().holes.at(0), (std::vector<Hole>{{65, 1000 - 65}}));
    EXPECT_EQ(Holdings::now(), before);
}

TEST(Lanes, ServeRequestsAndTimeouts) {
    Connectx nic;
    Config config = make_config(nic.device(), 3);
    config.streams[2].timeout = std::chrono::milliseconds{2};
    const auto begun = std::chrono::steady_clock::now();
    Rig rig{config};
    for (const auto& stream : config.streams) nic.arrive(frame_of(stream, 0));
    rig.wait_for(3);
    EXPECT_GT(rig.engine.first_poll(), begun);
    rig.engine.request(1, pipeline::Request::flush);
    wait_until([&] { return !rig.engine.has_requests(1) && rig.sinks[2].delivered(); });
    EXPECT_EQ(rig.sinks[1].delivered(), 1);
    rig.finish();
    EXPECT_EQ(rig.sinks[0].info(0).closed, CloseReason::shutdown);
    EXPECT_EQ(rig.sinks[1].info(0).closed, CloseReason::flush);
    EXPECT_EQ(rig.sinks[2].info(0).closed, CloseReason::timeout);
}

TEST(Lanes, ServeAPollingHostsRequestAheadOfLaterFrames) {
    Connectx nic;
    Rig rig{make_config(nic.device(), 1), {.host_polls = true}};
    nic.arrive(frame_of(rig.config.streams[0], 0));
    EXPECT_EQ(rig.engine.poll(), 1);
    rig.engine.request(0, pipeline::Request::resync);
    nic.arrive(frame_of(rig.config.streams[0], 0));
    EXPECT_EQ(rig.engine.poll(), 1);
    EXPECT_EQ(rig.finish().ledger.accepted, 2);
}

TEST(Lanes, TakeNoBacklogForSilence) {
    Connectx nic;
    Config config = make_config(nic.device(), 2);
    config.streams[0].timeout = std::chrono::milliseconds{2};
    Rig rig{config, {.host_polls = true}};
    nic.arrive(frame_of(config.streams[0], 0));
    rig.engine.poll();
    for (unsigned i = 0; i < 2 * burst_size; ++i) nic.arrive(frame_of(config.streams[1], 0));
    for (std::uint32_t psn = 1; psn < 16; ++psn) nic.arrive(frame_of(config.streams[0], psn));
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
    rig.finish();
    rig.expect_whole(0, 16);
}

TEST(Lifecycle, StopsAlthoughThePortNeverRunsDry) {
    ASSERT_EQ(rte_eal_hotplug_add("vdev", "net_null0", ""), 0);
    Rig rig{make_config("net_null0", worker_lcores)};
    rig.wait_for(1000);
    const Ledger ledger = rig.finish().ledger;
    rte_eth_stats stats{};
    ASSERT_EQ(rte_eth_stats_get(find_device("net_null0").id, &stats), 0);
    EXPECT_EQ(ledger.frames, stats.ipackets);
    rte_eal_hotplug_remove("vdev", "net_null0");
}

TEST(Lifecycle, AHundredRunsLeaveNothingBehind) {
    Connectx nic;
    const auto before = Holdings::now();
    for (unsigned run = 0; run < 100; ++run) {
        Config config = make_config(nic.device(), 2);
        config.ports[0].rx_descriptors = 64;
        Rig rig{config, {.lcores = {run % 3, 3}}};
        for (const auto& stream : config.streams) nic.arrive(frame_of(stream, 0));
        ASSERT_EQ(rig.finish().ledger.accepted, 2);
    }
    wait_until([&] { return Holdings::now().threads == before.threads; });  // a joined thread lingers in /proc
    EXPECT_EQ(Holdings::now(), before);
}

TEST(Lifecycle, TwoEnginesShareNeitherAPortNorAnLcore) {
    Connectx first, second;
    Rig rig{make_config(first.device(), worker_lcores - 1)};
    EXPECT_THROW(Rig(make_config(first.device(), 1)), Error);
    EXPECT_THROW(Rig(make_config(second.device(), 1), {.lcores = {1}}), ConfigError);
    Rig other{make_config(second.device(), 2)};
    EXPECT_EQ(other.engine.pipelines(), 1);
    first.arrive(frame_of(make_stream(0), 0));
    second.arrive(frame_of(make_stream(1), 0));
    EXPECT_EQ(rig.finish().ledger.accepted, 1);
    EXPECT_EQ(other.finish().ledger.accepted, 1);
}

}  // namespace
}  // namespace rocerx::dpdk::test
