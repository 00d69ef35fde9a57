// A Transmitter and an Engine on real virtual ports.
#include <net/if.h>

#include <fstream>
#include <rocerx/error.hpp>
#include <thread>

#include "dpdk/device.hpp"
#include "dpdk/sanitizer.hpp"
#include "dpdk/transmitter.hpp"
#include "rig.hpp"

namespace rocerx::dpdk::test {
namespace {

/// False if the port pushes back.
bool offer(Transmitter& transmitter, const Bytes& frame) {
    const auto room = transmitter.reserve();
    if (room.empty()) return false;
    std::ranges::copy(frame, room[0]);
    const std::uint32_t size = frame.size();
    transmitter.send({&size, 1});
    return true;
}

void send(Transmitter& transmitter, const Bytes& frame) {
    wait_until([&] { return offer(transmitter, frame); });
    wait_until([&] { return transmitter.flush(); });
}

/// Reads what has arrived; true if a frame has that EtherType.
bool got(Transmitter& transmitter, std::uint16_t type) {
    return std::ranges::any_of(transmitter.receive(),
                               [&](const wire::Frame& frame) { return wire::load16(frame.data + 12) == type; });
}

struct VirtualDevice {
    VirtualDevice(const char* device, const std::string& arguments) : name{device} {
        if (rte_eal_hotplug_add("vdev", name, arguments.c_str()) != 0) throw std::runtime_error{name};
    }
    ~VirtualDevice() { rte_eal_hotplug_remove("vdev", name); }
    const char* name;
};

TEST(Link, PushesBackInsteadOfLosing) {
    const auto before = Holdings::now();
    {
        const VirtualLink link;
        Transmitter transmitter{{.device = link.sender_device()}};
        Config config = make_config(link.receiver_device(), 0);
        config.streams = {make_stream(0, 920, 2000)};
        Rig rig{config, {.host_polls = true}};
        unsigned refusals = 0;
        for (std::uint32_t psn = 0; psn < 6000; ++psn)
            while (!offer(transmitter, frame_of(config.streams[0], psn))) ++refusals, rig.engine.poll();
        while (!transmitter.flush()) rig.engine.poll();
        EXPECT_GT(refusals, 0);
        EXPECT_GT(transmitter.mbufs_in_use(), 0);
        rig.finish();
        rig.expect_whole(0, 6000);
        EXPECT_EQ(transmitter.mbufs_in_use(), 0);
    }
    EXPECT_EQ(Holdings::now(), before);
}

TEST(Link, FreesFramesThatNobodyRead) {
    const auto before = Holdings::now();
    {
        const VirtualLink link;
        Transmitter transmitter{{.device = link.sender_device()}};
        while (offer(transmitter, arp_request({}))) continue;
    }
    EXPECT_EQ(Holdings::now(), before);
}

TEST(Link, CarriesAnnouncementsBack) {
    const VirtualLink link;
    Transmitter transmitter{{.device = link.sender_device()}};
    Config config = make_config(link.receiver_device(), 2);
    config.ports[0].ip = {ip("192.0.2.2")};
    Rig rig{config};
    wait_until([&] { return got(transmitter, wire::ether_type::arp); });
    EXPECT_EQ(rig.logged("sorted in software"), 1);
}

TEST(Memif, CarriesLongFramesToSeveralLcoresFromASenderThatCameEarly) {
#ifdef ROCERX_THREAD_SANITIZER
    GTEST_SKIP() << "the driver shares memory with the EAL's interrupt thread under locks that cannot be seen";
#endif
    // Before 22.07 the driver garbles a frame that spans several of its buffers.
    const std::string socket = "bsize=8192,socket=" + testing::TempDir() + "rocerx-" + std::to_string(getpid());
    const VirtualDevice server{"net_memif0", "role=server," + socket}, client{"net_memif1", "role=client," + socket};
    Config config = make_config(server.name, 0);
    config.streams = {make_stream(0, 4096), make_stream(1, 920)};
    Transmitter transmitter{{.device = client.name}};
    std::this_thread::sleep_for(std::chrono::milliseconds{300});  // the server turns it away
    Rig rig{config};
    wait_until([&] { return transmitter.link_up(); });
    for (std::uint32_t psn = 0; psn < 48; ++psn)
        for (const auto& stream : config.streams) send(transmitter, frame_of(stream, psn));
    rig.wait_for(96);
    rig.finish();
    for (const std::size_t stream : {0, 1}) rig.expect_whole(stream, 48);
}

/// test_dpdk_engine.py runs these in a network namespace, where the kernel has 192.0.2.3 on `near`.
class Veth : public testing::Test {
protected:
    void SetUp() override {
        if (!if_nametoindex("rocerx-near")) GTEST_SKIP() << "needs the veth pair of test_dpdk_engine.py";
        near_.emplace("net_af_packet0", "iface=rocerx-near,framesz=4352,blocksz=69632");
        far_.emplace("net_af_packet1", "iface=rocerx-far,framesz=4352,blocksz=69632");
    }

    Config config_ = make_config("net_af_packet0", 1);

private:
    std::optional<VirtualDevice> near_, far_;
};

TEST_F(Veth, ReceivesAndAnswersRunAfterRun) {
    config_.streams[0].message_size = 4096;
    config_.streams[0].vlan = 10;
    config_.ports[0].ip = {ip("192.0.2.2")};
    config_.ports[0].announce_interval = {};
    Transmitter transmitter{{.device = "net_af_packet1"}};
    for (int run = 0; run < 3; ++run) {
        Rig rig{config_};
        send(transmitter, arp_request(ip("192.0.2.2")));
        wait_until([&] { return got(transmitter, wire::ether_type::arp); });
        for (std::uint32_t psn = 0; psn < 16; ++psn) send(transmitter, frame_of(config_.streams[0], psn));
        wait_until([&] {
            const Ledger ledger = rig.engine.statistics().ledger;
            return ledger.frames - ledger.control - ledger[Drop::not_roce] >= 16;
        });
        const Ledger ledger = rig.finish().ledger;
        EXPECT_EQ(ledger.accepted, 16) << testing::PrintToString(ledger.dropped);
        rig.expect_whole(0, 16);
    }
}

TEST_F(Veth, LeavesArpToAKernelThatHasTheAddress) {
    config_.ports[0].ip = {ip("192.0.2.3")};
    Transmitter transmitter{{.device = "net_af_packet1"}};
    Rig rig{config_};
    send(transmitter, arp_request(ip("192.0.2.3")));
    wait_until([&] { return got(transmitter, wire::ether_type::arp); });
    rig.wait_for(1);
    rig.finish();
    rte_eth_stats stats{};
    ASSERT_EQ(rte_eth_stats_get(find_device("net_af_packet0").id, &stats), 0);
    EXPECT_EQ(stats.opackets, 0);
}

TEST_F(Veth, JoinsAGroupThroughTheKernelForTheRunOnly) {
    const auto joined = [] {
        std::string table;
        std::getline(std::ifstream{"/proc/self/net/igmp"}, table, '\0');
        return table.find("030201EF") != std::string::npos;
    };
    config_.streams[0].multicast_group = ip("239.1.2.3");
    Transmitter transmitter{{.device = "net_af_packet1"}};
    Rig rig{config_};
    EXPECT_TRUE(joined());
    send(transmitter, frame_of(config_.streams[0], 0, [](wire::Route& route, wire::Headers& headers) {
             route.destination_mac = {1, 0, 0x5e, 1, 2, 3};
             route.destination_ip = ip("239.1.2.3");
             headers.qpn = wire::multicast_qpn;
         }));
    wait_until([&] { return rig.engine.statistics().ledger.accepted == 1; });
    rig.finish();
    EXPECT_FALSE(joined());
}

TEST_F(Veth, RefusesARingThatWouldCutFrames) {
    // Never started, so its socket stays open and takes a share of the frames: no test with traffic may follow.
    const VirtualDevice small{"net_af_packet2", "iface=rocerx-near"};
    config_.ports[0].device = small.name;
    config_.streams[0].message_size = 2048;
    EXPECT_THROW(Rig{config_}, ConfigError);
}

TEST_F(Veth, ReadsTheKernelsMtuAndCounters) {
    const unsigned near = if_nametoindex("rocerx-near");
    EXPECT_EQ(interface_mtu(near), 9000);
    EXPECT_EQ(interface_counters(near).at("peer_ifindex"), if_nametoindex("rocerx-far"));
    EXPECT_TRUE(interface_counters(0).empty());
}

}  // namespace
}  // namespace rocerx::dpdk::test
