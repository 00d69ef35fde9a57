// The real port code against the driver double.
#include "dpdk/port.hpp"

#include <rocerx/error.hpp>
#include <set>

#include "rig.hpp"

namespace rocerx::dpdk::test {
namespace {

void to_dns(wire::Route&, wire::Headers& headers) { headers.destination_port = 53; }

/// Four streams on four lcores, which only their QPNs tell apart.
Config alike_streams(const Connectx& nic) { return make_config(nic.device(), worker_lcores); }

/// Each of these has a mark of its own.
Config distinct_streams(const Connectx& nic) {
    Config config = alike_streams(nic);
    config.streams[0].vlan = untagged;
    config.streams[0].source_udp_port = 1000;
    config.streams[1].vlan = 10;
    config.streams[1].source_ip = ip("192.0.2.7");
    config.streams[2].vlan = 10;
    config.streams[2].source_ip = ip("2001:db8::7");
    config.streams[3].vlan = 20;
    return config;
}

/// Sends each stream one buffer and a frame for no stream, and checks the result. Returns each stream's queue.
std::vector<unsigned> receive_a_buffer_each(Connectx& nic, Rig& rig) {
    std::vector<unsigned> queues(rig.config.streams.size());
    for (std::uint32_t psn = 0; psn < 16; ++psn)
        for (std::size_t i = 0; i < queues.size(); ++i)
            queues[i] = nic.arrive(frame_of(rig.config.streams[i], psn)).value_or(999);
    nic.arrive(frame_of(make_stream(77), 0, [](wire::Route& route, wire::Headers&) { route.tag = 99; }));
    const Ledger ledger = rig.finish().ledger;
    EXPECT_EQ(ledger.accepted, 16 * queues.size());
    EXPECT_EQ(ledger[Drop::unknown_qp], 1);
    for (std::size_t i = 0; i < queues.size(); ++i) rig.expect_whole(i, 16);
    return queues;
}

const std::vector<unsigned> own_queues{0, 1, 2, 3};

TEST(Mlx5Steering, TakesRoceAloneAndLeavesTheRestToTheKernel) {
    Connectx nic;
    Config config = make_config(nic.device(), 1);
    config.ports[0].ip = {ip("192.0.2.2")};
    Rig rig{config};
    for (const char* source : {"192.0.2.1", "2001:db8::1"}) {
        for (const std::uint16_t vlan : {0, 10}) {
            StreamConfig stream = make_stream(5);
            stream.source_ip = ip(source);
            stream.vlan = vlan;
            EXPECT_EQ(nic.arrive(frame_of(stream, 0)), 0);
            EXPECT_EQ(nic.arrive(frame_of(stream, 0, to_dns)), std::nullopt);
        }
    }
    nic.arrive(arp_request(ip("192.0.2.2")));
    rig.wait_for(4);
    EXPECT_EQ(nic.to_kernel.size(), 5);
    EXPECT_TRUE(nic.sent().empty()) << "announcements are the kernel's";
    EXPECT_EQ(rig.finish().ledger.frames, 4);
}

TEST(Mlx5Steering, FollowsAnotherUdpPort) {
    Connectx nic{{.generation = 6}};
    Config config = alike_streams(nic);
    config.ports[0].udp_port = 53;
    Rig rig{config};
    EXPECT_NE(nic.arrive(frame_of(config.streams[0], 0, to_dns)), std::nullopt);
    EXPECT_EQ(nic.arrive(frame_of(config.streams[0], 1)), std::nullopt);
    EXPECT_EQ(rig.finish().ledger.accepted, 1);
}

TEST(Mlx5Steering, GoesBySenderWhereThatSuffices) {
    for (const int generation : {5, 6}) {
        Connectx nic{{.generation = generation}};
        Rig rig{distinct_streams(nic)};
        EXPECT_EQ(receive_a_buffer_each(nic, rig), own_queues);
        EXPECT_EQ(rig.logged("steering by sender, with"), 1);
        EXPECT_EQ(rig.logged("refused"), 0);
    }
}

TEST(Mlx5Steering, GoesByQpOnConnectx6) {
    if (!compat::bth_item) GTEST_SKIP() << "DPDK has the BTH item from 23.07";
    Connectx nic{{.generation = 6}};
    Rig rig{alike_streams(nic)};
    EXPECT_EQ(receive_a_buffer_each(nic, rig), own_queues);
}

TEST(Mlx5Steering, StepsDownToRssWithoutTheBthOrGroups) {
    for (const Card& card : {Card{.generation = 5}, Card{.generation = 6, .groups = false}}) {
        Connectx nic{card};
        Rig rig{alike_streams(nic)};
        EXPECT_EQ(receive_a_buffer_each(nic, rig), std::vector<unsigned>(4, 1));
        EXPECT_EQ(rig.logged("steering by destination QP was refused"), compat::bth_item.has_value());
        EXPECT_EQ(rig.logged("steering by RSS, with"), 1);
    }
}

TEST(Mlx5Steering, StepsDownToOneQueueAndTakesBackWhatWasMade) {
    Connectx nic{{.max_rules = 3, .rss_rules = false}};
    Rig rig{distinct_streams(nic)};
    EXPECT_EQ(nic.rules.size(), 2);
    EXPECT_EQ(receive_a_buffer_each(nic, rig), std::vector<unsigned>(4, 0));
    EXPECT_EQ(rig.logged("steering by sender was refused: hardware refuses to create flow"), 1);
    EXPECT_EQ(rig.logged("steering by RSS was refused"), 1);
}

TEST(Mlx5Steering, LeavesIsolationAndAnswersArpWhenNoRuleIsTaken) {
    Connectx nic{{.max_rules = 0}};
    Config config = distinct_streams(nic);
    config.ports[0].ip = {ip("192.0.2.2"), ip("2001:db8::2")};
    config.ports[0].announce_interval = {};
    Rig rig{config};
    EXPECT_FALSE(nic.isolated);
    EXPECT_EQ(rig.logged("sorted in software"), 1);
    EXPECT_EQ(rig.logged("the kernel loses this port's traffic"), 1);
    nic.arrive(arp_request(ip("192.0.2.2")));
    wait_until([&] { return !nic.sent().empty(); });
    receive_a_buffer_each(nic, rig);
}

TEST(Mlx5Port, RaisesTheMtuAndNeverLowersIt) {
    for (const std::uint16_t mtu : {1500, 9000}) {
        Connectx nic{{.mtu = mtu}};
        Config config = make_config(nic.device(), 0);
        config.streams = {make_stream(0, 4096)};
        config.streams[0].vlan = 10;
        config.streams[0].source_ip = ip("2001:db8::1");
        Rig rig{config};
        receive_a_buffer_each(nic, rig);
        EXPECT_EQ(nic.card.mtu, std::max<int>(mtu, 4180));
    }
}

TEST(Mlx5Port, ReadsEveryShapeOfMbufAndFreesIt) {
    for (const Shape shape : {Shape::external, Shape::chained, Shape::no_slack, Shape::stripped_vlan}) {
        Connectx nic{{.max_rx_queues = 2, .shape = shape}};
        const auto before = Holdings::now();
        Rig rig{distinct_streams(nic)};
        receive_a_buffer_each(nic, rig);
        EXPECT_EQ(Holdings::now(), before);
    }
}

TEST(Mlx5Port, UsesHardwareTimestampsOnlyIfTheyAreTheTimeOfDay) {
    const Time tai = std::chrono::system_clock::now().time_since_epoch() + std::chrono::seconds{37};
    for (const Time stamp : {tai, Time{123456}}) {
        Connectx nic;
        Config config = make_config(nic.device(), 1);
        config.ports[0].hardware_timestamps = true;
        Rig rig{config};
        EXPECT_TRUE(nic.conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP);
        nic.arrive(frame_of(config.streams[0], 0), [&](rte_mbuf& mbuf) {
            TimestampField field;
            rte_mbuf_dyn_rx_timestamp_register(&field.offset, &field.flag);
            *RTE_MBUF_DYNFIELD(&mbuf, field.offset, rte_mbuf_timestamp_t*) = stamp.count();
            mbuf.ol_flags |= field.flag;
        });
        rig.wait_for(1);
        rig.engine.watch();
        rig.finish();
        EXPECT_EQ(rig.sinks[0].info(0).first_time == stamp, stamp == tai);
        EXPECT_LT(std::chrono::abs(rig.sinks[0].info(0).first_time - tai), std::chrono::minutes{5});
        EXPECT_EQ(rig.logged("REAL_TIME_CLOCK_ENABLE"), stamp != tai);
    }
}

TEST(Mlx5Port, GoesByTheIcrcButWarnsOfABadIpChecksum) {
    Connectx nic;
    Rig rig{make_config(nic.device(), 1)};
    std::uint32_t psn = 0;
    for (const auto flags : {RTE_MBUF_F_RX_IP_CKSUM_GOOD, RTE_MBUF_F_RX_IP_CKSUM_NONE, RTE_MBUF_F_RX_IP_CKSUM_BAD}) {
        nic.arrive(frame_of(rig.config.streams[0], psn++), [&](rte_mbuf& mbuf) { mbuf.ol_flags |= flags; });
        rig.wait_for(psn);
        rig.engine.watch();
        EXPECT_EQ(rig.logged("IPv4 header checksums"), flags == RTE_MBUF_F_RX_IP_CKSUM_BAD);
    }
    EXPECT_EQ(rig.finish().ledger.accepted, 3);
}

TEST(Mlx5Watch, ListsEachLossApartAndFromTheStart) {
    Connectx nic;
    nic.drop_when_full = true;
    Rig rig{make_config(nic.device(), 1), {.host_polls = true}};
    for (int i = 0; i < 1024 + 5; ++i) nic.arrive(frame_of(make_stream(9), 0));
    for (int i = 0; i < 2; ++i) nic.arrive(frame_of(make_stream(0, 2000), 0));
    nic.count("rx_nombuf", 3);
    nic.count("ierrors", 4);
    nic.count("rx_phy_discard_packets", 7);
    nic.count("rx_prio3_buf_discard_packets", 7);
    rig.engine.watch();
    EXPECT_EQ(rig.logged("2 frames longer than its MTU of 1500"), 1);
    const auto statistics = rig.finish();
    EXPECT_EQ(statistics.ledger.frames, 1024);
    const PortCounters& port = statistics.ports.at(0);
    EXPECT_EQ(std::tie(port.imissed, port.oversize, port.rx_nombuf, port.ierrors, port.phy_discards),
              std::tuple(5, 2, 3, 4, 7));
}

TEST(Mlx5Watch, WarnsOnceOfPacketsThatNeverReachTheQueue) {
    for (const bool has_rdma_counter : {true, false}) {
        Connectx nic;
        Rig rig{make_config(nic.device(), 1)};
        for (int i = 0; i < 200; ++i) nic.arrive(arp_request(ip("192.0.2.9")));
        rig.engine.watch();
        EXPECT_EQ(rig.logged("RDMA engine"), 0) << "the kernel's traffic is no sign";
        for (int i = 0; i < 2; ++i) {
            nic.count("rx_phy_packets", has_rdma_counter ? 3 : 500);
            if (has_rdma_counter) nic.count("rx_vport_rdma_unicast_packets", 3);
            rig.engine.watch();
            EXPECT_EQ(rig.logged("enable_roce value false"), 1);
        }
    }
}

TEST(Mlx5Watch, TellsOfEachLinkChange) {
    Connectx nic;
    Rig rig{make_config(nic.device(), 1)};
    for (const bool up : {true, true, false, false, true}) {
        nic.link_up = up;
        rig.engine.watch();
    }
    EXPECT_EQ(rig.logged("the link is up at 100 Gb/s"), 2);
    EXPECT_EQ(rig.logged("the link is down"), 1);
    receive_a_buffer_each(nic, rig);
}

/// Fails the first call of a run on two ports, then the second, and so on. Returns the names of the fatal ones.
std::set<std::string> fail_each_call(const Card& card) {
    Connectx nic{card}, other{card};
    Config config = distinct_streams(nic);
    config.ports.push_back({.name = "other", .device = other.device(), .rx_descriptors = 64, .mtu = 2000});
    const auto before = Holdings::now();
    std::set<std::string> fatal;
    for (unsigned index = 0;; ++index) {
        other.card.mtu = card.mtu;
        const FailingCall call{index};
        try {
            Rig rig{config};
            receive_a_buffer_each(nic, rig);
        } catch (const Error& error) {
            EXPECT_NE(std::string{error.what()}.find("cannot"), std::string::npos) << error.what();
            fatal.insert(call.name());
        }
        EXPECT_EQ(Holdings::now(), before) << call.name();
        for (const Connectx* port : {&nic, &other})
            EXPECT_FALSE(port->started || port->isolated || !port->rules.empty()) << call.name();
        if (call.name().empty()) return fatal;
    }
}

TEST(Mlx5Failures, AnyCallMayFailAndNothingIsLeftBehind) {
    for (const Card& card : {Card{.generation = 5, .max_rules = 0}, Card{.generation = 6}}) {
        const auto fatal = fail_each_call(card);
        EXPECT_EQ(fatal.size(), 12);
        for (const char* mild : {"", "__wrap_rte_flow_create", "__wrap_rte_flow_isolate", "__wrap_rte_eth_stats_get"})
            EXPECT_FALSE(fatal.contains(mild)) << mild;
    }
}

}  // namespace
}  // namespace rocerx::dpdk::test
