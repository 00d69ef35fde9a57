// Plans and EAL options, which need no EAL.
#include "dpdk/plan.hpp"

#include <gtest/gtest.h>

#include <rocerx/error.hpp>

#include "dpdk/eal_arguments.hpp"
#include "dpdk/sizing.hpp"

namespace rocerx::dpdk {
namespace {

using Words = std::vector<std::string>;

/// Two sockets; the NIC is on the second.
const std::vector<Lcore> lcores{{0, 0, true}, {1, 0}, {2, 1}, {.id = 3, .numa_node = 1, .cpus = {7, 9}}, {4, 1}};
const Device connectx{.name = "0000:3b:00.0",
                      .kind = DeviceKind::bifurcated,
                      .numa_node = 1,
                      .max_rx_queues = 64,
                      .max_tx_queues = 64,
                      .max_mtu = 9978,
                      .rss = true,
                      .bth_item = true};

Config with_streams(unsigned count) {
    Config config;
    for (unsigned i = 0; i < count; ++i)
        config.streams.push_back({.name = "s", .qpn = 2 + i, .message_size = 920, .messages_per_buffer = 10});
    return config;
}

Plan plan_of(const Config& config, const EngineOptions& options = {}) {
    return make_plan(config, options, {connectx}, lcores);
}

std::vector<std::pair<unsigned, std::size_t>> loads(const Plan& plan) {
    std::vector<std::pair<unsigned, std::size_t>> loads;
    for (const auto& lane : plan.lanes) loads.emplace_back(lane.lcore.id, lane.streams.size());
    return loads;
}

Words commands(const Steering& steering) {
    Words words;
    for (const auto& rule : steering.rules)
        if (!rule.match.ipv6) words.push_back(testpmd_command(0, rule));
    return words;
}

TEST(DpdkPlan, SpreadsStreamsOverTheLcoresNearTheNic) {
    const Plan plan = plan_of(with_streams(7));
    EXPECT_EQ(loads(plan), (decltype(loads(plan)){{2, 3}, {3, 2}, {4, 2}}));
    EXPECT_EQ(plan.ports[0].numa_node, 1);
    EXPECT_TRUE(plan.ports[0].warnings.empty());
}

TEST(DpdkPlan, SparesHelpersAndWarnsOfAFarLcore) {
    Config config = with_streams(3);
    config.streams[2].lcores = {1, 2, 3};
    const Plan plan = plan_of(config);
    EXPECT_EQ(loads(plan), (decltype(loads(plan)){{1, 1}, {4, 2}}));
    EXPECT_EQ(plan.lanes[0].helpers.size(), 2);
    EXPECT_EQ(cpus_of(plan), (std::vector<unsigned>{7, 9}));
    EXPECT_EQ(plan.ports[0].warnings, Words{"the NIC is on NUMA node 1, and lcore 1 is not, which costs speed"});
}

TEST(DpdkPlan, KeepsAMulticastGroupOnOneLcore) {
    Config config = with_streams(2);
    for (auto& stream : config.streams) stream.multicast_group = IpAddress::parse("239.1.1.1");
    EXPECT_EQ(plan_of(config).lanes.size(), 1);
    config.streams[1].lcores = {4};
    EXPECT_EQ(plan_of(config).lanes.size(), 1);
    config.streams[0].lcores = {3};
    EXPECT_THROW(plan_of(config), ConfigError);
}

TEST(DpdkPlan, RefusesWhatCannotBeHad) {
    Config config = with_streams(1);
    config.streams[0].lcores = {9};
    EXPECT_THROW(plan_of(config), ConfigError);
    config.streams[0].lcores = {3};
    EXPECT_THROW(plan_of(config, {.lcores = {2}}), ConfigError);
    config.ports = {{.mtu = 10000}};
    EXPECT_THROW(plan_of(config), ConfigError);
    config.ports = {{.name = "a"}, {.name = "b"}};
    EXPECT_THROW(make_plan(config, {}, {connectx, connectx}, lcores), ConfigError);
}

TEST(DpdkPlan, StepsFromTheQpThroughTheSenderAndRssToOneQueue) {
    Config config = with_streams(3);
    config.streams[2].vlan = 10;
    const auto steering = plan_of(config).ports[0].steering;
    const auto rule = [](const std::string& place, const std::string& link, const std::string& rest) {
        return "flow create 0 " + place + " ingress pattern " + link + " / ipv4 / udp dst is 4791 / " + rest + " / end";
    };
    const std::string last = "group 0 priority 1", spread = "end actions rss types ipv4 end queues 0 1 2 end";
    ASSERT_EQ(steering.size(), 4);
    EXPECT_EQ(commands(steering[0]),
              (Words{rule("group 1 priority 0", "eth", "ib_bth dst_qp is 3 / end actions queue index 1"),
                     rule("group 1 priority 0", "eth", "ib_bth dst_qp is 4 / end actions queue index 2"),
                     rule("group 1 priority 1", "eth", "end actions queue index 0"),
                     rule(last, "eth", "end actions jump group 1")}));
    EXPECT_EQ(commands(steering[1]),
              (Words{rule("group 0 priority 0", "eth / vlan vid is 10", "end actions queue index 2"),
                     rule(last, "eth", spread)}));
    EXPECT_EQ(commands(steering[2]), Words{rule(last, "eth", spread)});
    EXPECT_EQ(commands(steering[3]), Words{rule(last, "eth", "end actions queue index 0")});
}

TEST(DpdkPlan, MakesNoTwoRulesThatContradictEachOther) {
    Config config = with_streams(2);
    config.streams[0].vlan = 10;
    config.streams[1].source_udp_port = 1000;
    const Plan plan = plan_of(config);
    for (const auto& steering : plan.ports[0].steering) EXPECT_NE(steering.name, "by sender");
}

TEST(EalArguments, TheCommandLineWinsOptionByOption) {
    const Config config{.eal = {"-l", "0-1", "-a", "3b:00.0", "-a", "3b:00.1", "--file-prefix=a", "-m64"}};
    EXPECT_EQ(eal_arguments(config, {}), config.eal);
    EXPECT_EQ(eal_arguments(config, {"--lcores=0@1", "--file-prefix", "b", "--no-huge"}),
              (Words{"-a", "3b:00.0", "-a", "3b:00.1", "-m64", "--lcores=0@1", "--file-prefix", "b", "--no-huge"}));
    EXPECT_EQ(eal_arguments(config, {"--vdev", "net_null0", "--socket-mem", "9"}),
              (Words{"-l", "0-1", "--file-prefix=a", "--vdev", "net_null0", "--socket-mem", "9"}));
    EXPECT_THROW(eal_arguments(config, {"radar.yaml"}), ConfigError);
}

TEST(EalArguments, MemoryWithoutHugepagesCoversThePools) {
    Config config = with_streams(3);
    config.ports = {{.rx_descriptors = 20000, .mtu = 9000}};
    const Words words = eal_arguments(config, {"--no-huge"});
    ASSERT_EQ(words.at(1), "-m");
    const PortPlan port = plan_of(config).ports[0];
    EXPECT_GT(std::stoull(words.at(2)) << 20, pool_bytes(port.mbufs, port.frame_size) + (64 << 20));
}

TEST(EalArguments, AfPacketGetsRoomForWholeFrames) {
    EXPECT_EQ(eal_arguments({}, {"--vdev=net_af_packet0,iface=v0"}),
              Words{"--vdev=net_af_packet0,iface=v0,framesz=4352,blocksz=69632,framecnt=4096"});
    const Words sized{"--vdev", "net_af_packet0,iface=v0,framesz=4096"};
    EXPECT_EQ(eal_arguments({}, sized), sized);
}

}  // namespace
}  // namespace rocerx::dpdk
