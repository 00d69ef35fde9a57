// Each check of a frame, with the reason that it gives, and what real senders may vary.
#include <gtest/gtest.h>

#include <functional>

#include "pipeline/rig.hpp"

namespace rocerx::test {
namespace {

constexpr std::size_t ip = 14, udp = 34, bth = 42;

/// The fate of one frame that follows good ones, so that the fast way has to notice it too.
Ledger fate(
    const std::function<void(Source&)>& vary, const std::function<void(Bytes&)>& damage = [](Bytes&) {}) {
    pipeline::Setup setup;
    setup.port.ip = {IpAddress::parse("192.0.2.2").value()};
    Rig rig{slots(100), setup};
    rig.feed(rig.source.messages(0, 10));
    vary(rig.source);
    Bytes frame = rig.source.messages(10, 11).at(0);
    damage(frame);
    rig.feed(frame);
    rig.finish();
    return rig.ledger();
}

Ledger fate_of_damaged(const std::function<void(Bytes&)>& damage) {
    return fate([](Source&) {}, damage);
}

TEST(Checks, WrongFieldsHaveTheirOwnReasons) {
    EXPECT_EQ(fate([](Source& s) { s.headers.qpn = 8; })[Drop::unknown_qp], 1U);
    EXPECT_EQ(fate([](Source& s) { s.headers.qkey = 1; })[Drop::wrong_qkey], 1U);
    EXPECT_EQ(fate([](Source& s) { s.headers.pkey = 0x8001; })[Drop::wrong_pkey], 1U);
    EXPECT_EQ(fate([](Source& s) { s.headers.destination_port = 4784; })[Drop::not_roce], 1U);
    EXPECT_EQ(fate([](Source& s) { s.route.tag = 5; })[Drop::wrong_vlan], 1U);
    EXPECT_EQ(fate([](Source& s) { s.route.source_ip.bytes[15] = 7; })[Drop::wrong_source], 1U);
    EXPECT_EQ(fate([](Source& s) { s.route.destination_ip.bytes[15] = 7; })[Drop::wrong_destination], 1U);
    EXPECT_EQ(fate([](Source& s) { s.config.message_size = 33; })[Drop::wrong_length], 1U);
    EXPECT_EQ(fate([](Source& s) { s.config.message_size = 31; })[Drop::wrong_length], 1U);
    EXPECT_EQ(fate([](Source& s) { s.config.transport = Transport::uc; })[Drop::wrong_opcode], 1U);
}

TEST(Checks, BrokenFramesHaveTheirOwnReasons) {
    EXPECT_EQ(fate_of_damaged([](Bytes& f) { f[bth + 11] ^= 0x40; })[Drop::bad_icrc], 1U);
    EXPECT_EQ(fate_of_damaged([](Bytes& f) { f[ip + 6] |= 0x20; })[Drop::malformed], 1U);
    EXPECT_EQ(fate_of_damaged([](Bytes& f) { f[bth + 1] |= 1; })[Drop::malformed], 1U);
    EXPECT_EQ(fate_of_damaged([](Bytes& f) { f[udp + 5] = 20; })[Drop::malformed], 1U);
    for (std::size_t size = 0; size < 98; ++size)
        EXPECT_EQ(fate_of_damaged([&](Bytes& f) { f.resize(size); })[Drop::truncated], 1U) << size;
}

TEST(Checks, WhatSendersAndSwitchesVaryIsAccepted) {
    EXPECT_EQ(fate([](Source& s) { s.headers.pkey = 0x7fff; }).accepted, 11U);
    EXPECT_EQ(fate([](Source& s) { s.headers.migrated = false, s.headers.source_port = 0; }).accepted, 11U);
    EXPECT_EQ(fate([](Source& s) { s.route.dont_fragment = false, s.route.tag = 0x6000; }).accepted, 11U);
    EXPECT_EQ(fate([](Source& s) { s.immediate = true; }).accepted, 11U);
    EXPECT_EQ(fate_of_damaged([](Bytes& f) { f.resize(f.size() + 9); }).accepted, 11U);
    EXPECT_EQ(fate_of_damaged([](Bytes& f) { f[ip + 1] = f[ip + 8] = f[udp + 6] = f[bth + 4] = 0xc3; }).accepted, 11U);
}

TEST(Checks, MulticastReachesTheStreamThatJoinedTheGroup) {
    StreamConfig config = slots(10);
    config.multicast_group = IpAddress::parse("239.1.2.3");
    Rig rig{config};
    rig.source.headers.qpn = wire::multicast_qpn;
    rig.source.route.destination_ip = config.multicast_group.value();
    rig.feed(rig.source.messages(0, 10));
    rig.source.route.destination_ip.bytes[15] = 4;
    rig.feed(rig.source.messages(10, 11));
    EXPECT_EQ(rig.ledger().accepted, 10U);
    EXPECT_EQ(rig.ledger()[Drop::unknown_qp], 1U);
}

TEST(Checks, MarksAreAnsweredAtMostOncePerIntervalAndCnpsAreCounted) {
    StreamConfig config = slots(100);
    config.cnp = CnpConfig{.min_interval = 50us};
    Rig rig{config};
    rig.source.route.traffic_class = 3;
    rig.feed(rig.source.messages(0, 60), 1);
    rig.feed(rig.source.frame({.opcode = wire::cnp_opcode, .qpn = config.qpn}, {}));
    EXPECT_EQ(rig.counters().ecn_marked, 60U);
    EXPECT_EQ(rig.counters().cnp_received, 1U);
    EXPECT_EQ(rig.ledger().control, 1U);
    ASSERT_EQ(rig.replies.size(), 2U);
    EXPECT_EQ(rig.replies[0][ip + 1] >> 2, 48);
    EXPECT_EQ(rig.replies[0][bth], wire::cnp_opcode);
}

TEST(Checks, AFloodOfTheLongestIpPacketsIsDropped) {
    Rig rig{slots(10)};
    rig.source.route.source_ip = rig.source.route.destination_ip = IpAddress::parse("2001:db8::1").value();
    rig.feed(Frames(4, rig.source.message(0, 65468).front()));
    rig.finish();
    EXPECT_EQ(rig.ledger()[Drop::wrong_length], 4U);
}

TEST(Checks, AFloodIsJudgedAsItsFramesWouldBeOneByOne) {
    const StreamConfig config = slots(1000);
    Source good{config}, wrong_qkey{config}, unknown_qp{config}, wrong_length{config};
    ++wrong_qkey.headers.qkey;
    ++unknown_qp.headers.qpn;
    ++wrong_length.config.message_size;
    Frames frames;
    for (Source* source : {&good, &wrong_qkey, &unknown_qp, &wrong_length, &good}) {
        std::size_t count = 0;
        for (Bytes& frame : source->messages(0, 200))
            frames.push_back(count++ >= 50 && count <= 150 ? corrupted(frame) : frame);
    }
    Rig in_bursts{config}, one_by_one{config};
    in_bursts.feed(frames, 256);
    one_by_one.feed(frames, 1);
    in_bursts.finish();
    one_by_one.finish();
    EXPECT_TRUE(in_bursts.ledger() == one_by_one.ledger());
    EXPECT_EQ(in_bursts.ledger()[Drop::bad_icrc], 500U);
    for (const Drop reason : {Drop::wrong_qkey, Drop::unknown_qp, Drop::wrong_length})
        EXPECT_EQ(in_bursts.ledger()[reason], 100U);
    EXPECT_EQ(in_bursts.ledger().accepted, 200U);
}

}  // namespace
}  // namespace rocerx::test
