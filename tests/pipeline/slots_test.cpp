// Placement in slots: loss, reordering, restarts, strays and what a buffer says of itself.
#include <gtest/gtest.h>

#include "pipeline/rig.hpp"

namespace rocerx::test {
namespace {

Frames without(Frames frames, std::size_t begin, std::size_t end) {
    frames.erase(frames.begin() + begin, frames.begin() + end);
    return frames;
}

Ids with_holes(Ids ids, std::size_t begin, std::size_t end) {
    std::fill(ids.begin() + begin, ids.begin() + end, hole);
    return ids;
}

TEST(Slots, AFullBufferIsDeliveredAtOnceAcrossThePsnWrap) {
    StreamConfig config = slots(100);
    config.first_psn = 0xffffc0;
    Rig rig{config};
    rig.feed(rig.source.messages(0, 200));
    ASSERT_EQ(rig.buffers.size(), 2U);
    EXPECT_EQ(rig.buffers[1].ids(), sequence(100, 200));
    EXPECT_EQ(rig.buffers[1].info.first_psn, 36U);
    EXPECT_TRUE(rig.buffers[1].info.aligned);
}

TEST(Slots, HolesSayWhyAndWhollyLostBuffersAreASkip) {
    Rig rig{slots(100)};
    Frames frames = rig.source.messages(0, 400);
    frames[0] = corrupted(frames[0]);
    frames[5] = corrupted(frames[5]);
    rig.feed(without(frames, 99, 301));
    rig.finish();
    ASSERT_EQ(rig.buffers.size(), 2U);
    EXPECT_EQ(rig.buffers[0].missing, (std::vector<Hole>{{0, 1}, {5, 1, HoleCause::bad_icrc}, {99, 1}}));
    EXPECT_EQ(rig.buffers[1].ids(), with_holes(sequence(300, 400), 0, 1));
    EXPECT_EQ(rig.buffers[1].info.sequence, 3U);
    EXPECT_TRUE(rig.buffers[1].info.aligned);
    EXPECT_EQ(rig.counters().missing, 204U);
}

TEST(Slots, StraysAndDuplicatesChangeNothing) {
    Rig rig{slots(1000)};
    Source stray{rig.config};
    const Frames first = rig.source.messages(0, 500);
    rig.feed(first);
    rig.feed({first[499], first[450], first[3]});
    stray.headers.psn = wire::Psn{0x123456};
    rig.feed(stray.message(9999, 32));
    rig.feed(rig.source.messages(500, 1000));
    rig.finish();
    ASSERT_EQ(rig.buffers.size(), 1U);
    EXPECT_EQ(rig.buffers[0].ids(), sequence(0, 1000));
    EXPECT_EQ(rig.ledger()[Drop::duplicate], 2U);
    EXPECT_EQ(rig.ledger()[Drop::late], 1U);
    EXPECT_EQ(rig.ledger()[Drop::out_of_sequence], 1U);
}

TEST(Slots, ADuplicateAfterAStallIsNoRestart) {
    Rig rig{slots(1000)};
    const Frames frames = rig.source.messages(0, 1000);
    rig.feed(without(frames, 500, 1000));
    rig.feed(frames[510]);
    rig.wait(20ms);
    rig.feed(without(frames, 0, 498));
    rig.finish();
    ASSERT_EQ(rig.buffers.size(), 1U);
    EXPECT_EQ(rig.buffers[0].ids(), sequence(0, 1000));
    EXPECT_EQ(rig.ledger()[Drop::duplicate], 3U);
}

TEST(Slots, AStrayInAPauseDoesNotCostTheAlignment) {
    Rig rig{slots(100)};
    Source stray{rig.config};
    stray.headers.psn = wire::Psn{0x654321};
    rig.feed(rig.source.messages(0, 100));
    rig.wait(2s);
    rig.feed(stray.message(9999, 32));
    rig.wait(2s);
    rig.feed(rig.source.messages(100, 200));
    ASSERT_EQ(rig.buffers.size(), 3U);
    EXPECT_FALSE(rig.buffers[1].info.aligned);
    EXPECT_EQ(rig.buffers[2].ids(), sequence(100, 200));
    EXPECT_TRUE(rig.buffers[2].info.aligned);
}

TEST(Slots, ShortAcquisitionsThatRestartThePsnNeverMix) {
    for (const std::size_t lost : {0, 1, 2, 7, 15}) {
        Rig rig{slots(16)};
        for (int round = 0; round < 3; ++round) {
            rig.source.headers.psn = {};
            const Frames frames = rig.source.messages(16 * round, 16 * round + 16);
            rig.feed(round == 1 ? without(frames, lost, lost + 1) : frames);
        }
        rig.finish();
        ASSERT_EQ(rig.buffers.size(), 3U) << lost;
        EXPECT_EQ(rig.buffers[1].ids(), with_holes(sequence(16, 32), lost, lost + 1));
        EXPECT_EQ(rig.buffers[2].ids(), sequence(32, 48));
        EXPECT_TRUE(rig.buffers[2].info.aligned);
    }
}

TEST(Slots, AnAbortedAcquisitionOrARepeatedPatternIsToldByItsSilence) {
    for (const std::int64_t per_buffer : {4, 16, 1000}) {
        Rig rig{slots(per_buffer)};
        for (const auto& [first, count] : {std::pair{0L, per_buffer}, {5000, 2}, {0, per_buffer}, {0, per_buffer}}) {
            rig.source.headers.psn = {};
            rig.feed(rig.source.messages(first, first + count));
            rig.wait(200ms);
        }
        ASSERT_EQ(rig.buffers.size(), 4U) << per_buffer;
        EXPECT_EQ(rig.buffers[1].ids(), with_holes(sequence(5000, 5000 + per_buffer), 2, per_buffer));
        EXPECT_EQ(rig.buffers[2].ids(), sequence(0, per_buffer));
        EXPECT_EQ(rig.buffers[3].ids(), sequence(0, per_buffer));
    }
}

TEST(Slots, ARestartAfterASinglePacketLosesNothing) {
    Rig rig{slots(10)};
    rig.feed(rig.source.messages(99, 100));
    rig.wait(2s);
    rig.feed(Source{rig.config}.messages(0, 10));
    EXPECT_EQ(rig.buffers.at(1).ids(), sequence(0, 10));
}

TEST(Slots, LossAcrossTheWrapIsNoRestart) {
    StreamConfig config = slots(1000);
    config.placement = Placement::counter;
    config.counter = {.width = 2, .strip = 8};
    Rig rig{config};
    for (std::int64_t id = 0; id < 65000; id += 5000) rig.source.count = id, rig.feed(rig.source.messages(id, id + 3));
    rig.source.count = 65000;
    rig.feed(without(rig.source.messages(65000, 66000), 450, 550));
    EXPECT_EQ(rig.ledger().total_dropped(), 0U);
    rig.finish();
    EXPECT_EQ(rig.buffers.back().ids(), with_holes(sequence(65000, 66000), 450, 550));
}

TEST(Slots, ACounterThatMayHaveWrappedIsNotVouchedFor) {
    StreamConfig config = slots(10);
    config.placement = Placement::immediate;
    Rig rig{config};
    rig.source.count = 1000;
    rig.feed(rig.source.messages(0, 10));
    EXPECT_FALSE(rig.buffers.at(0).info.aligned);
}

TEST(Slots, UselessPacketsDoNotHoldOffTheTimeout) {
    Rig rig{slots(10)};
    rig.feed(rig.source.messages(0, 5));
    for (int i = 0; i < 3; ++i) rig.feed(rig.source.message(0, 33)), rig.wait(400ms);
    EXPECT_EQ(rig.buffers.size(), 1U);
}

TEST(Slots, ASenderResetToAnotherPsnIsFollowedButNotVouchedFor) {
    for (const std::uint32_t psn : {0x400000, 0xc00000}) {
        Rig rig{slots(100)};
        rig.feed(rig.source.messages(0, 150));
        rig.wait(2s);
        rig.source.headers.psn = wire::Psn{psn};
        rig.feed(rig.source.messages(1000, 1100));
        ASSERT_EQ(rig.buffers.size(), 3U);
        EXPECT_EQ(rig.buffers[1].info.closed, CloseReason::timeout);
        EXPECT_EQ(rig.buffers[2].ids(), sequence(1000, 1100));
        EXPECT_FALSE(rig.buffers[2].info.aligned);
    }
}

TEST(Slots, AReceiverThatJoinsFindsTheBoundaryFromThePauses) {
    for (const Placement placement : {Placement::psn, Placement::arrival}) {
        StreamConfig config = slots(100);
        config.placement = placement;
        config.first_psn.reset();
        config.acquisition_gap = 5ms;
        Rig rig{config};
        rig.source.headers.psn = wire::Psn{777};
        for (const auto& [begin, end] : {std::pair{60, 100}, {100, 200}, {200, 300}}) {
            rig.feed(rig.source.messages(begin, end));
            rig.wait(6ms);
        }
        ASSERT_EQ(rig.buffers.size(), 3U);
        EXPECT_FALSE(rig.buffers[0].info.aligned);
        EXPECT_EQ(rig.buffers[0].info.closed, CloseReason::pause);
        EXPECT_EQ(rig.buffers[1].ids(), sequence(100, 200));
        EXPECT_TRUE(rig.buffers[1].info.aligned && rig.buffers[2].info.aligned);
    }
}

TEST(Slots, ASenderThatGoesOnAfterAFlushKeepsItsSlots) {
    Rig rig{slots(10)};
    rig.feed(rig.source.messages(0, 4));
    rig.request(pipeline::Request::flush);
    rig.feed(rig.source.messages(4, 20));
    ASSERT_EQ(rig.buffers.size(), 3U);
    EXPECT_EQ(rig.buffers[0].info.closed, CloseReason::flush);
    EXPECT_EQ(rig.buffers[1].ids(), with_holes(sequence(0, 10), 0, 4));
    EXPECT_EQ(rig.buffers[2].ids(), sequence(10, 20));
    EXPECT_EQ(rig.buffers[2].info.sequence, 2U);
}

TEST(Slots, AStreamStaysWithItsSenderUntilResync) {
    Rig rig{slots(10)};
    Source other{rig.config};
    other.route.source_ip.bytes[15] = 99;
    rig.feed(rig.source.messages(0, 5));
    rig.feed(other.messages(100, 110));
    rig.feed(rig.source.messages(5, 10));
    rig.request(pipeline::Request::resync);
    other.headers.psn = wire::Psn{5000};
    rig.feed(other.messages(110, 120));
    ASSERT_EQ(rig.buffers.size(), 2U);
    EXPECT_EQ(rig.buffers[0].ids(), sequence(0, 10));
    EXPECT_EQ(rig.buffers[1].ids(), sequence(110, 120));
    EXPECT_EQ(rig.ledger()[Drop::wrong_source], 10U);
}

TEST(Slots, TwoQueuePairsOfOneHostDoNotMix) {
    Rig rig{slots(10)};
    Source other{rig.config};
    other.headers.source_qpn = 10;
    other.headers.psn = wire::Psn{3};
    for (int id = 0; id < 10; ++id) {
        rig.feed(rig.source.message(id, 32));
        rig.feed(other.message(100 + id, 32));
    }
    ASSERT_EQ(rig.buffers.size(), 1U);
    EXPECT_EQ(rig.buffers[0].ids(), sequence(0, 10));
}

TEST(Slots, AConsumerThatHoldsEverythingCostsCountedHolesAndNoShift) {
    StreamConfig config = slots(100);
    config.buffers = 2;
    Rig rig{config};
    rig.hold(true);
    rig.feed(rig.source.messages(0, 330));
    rig.hold(false);
    rig.feed(rig.source.messages(330, 400));
    rig.finish();
    ASSERT_EQ(rig.buffers.size(), 3U);
    EXPECT_EQ(rig.buffers[2].ids(), with_holes(sequence(300, 400), 0, 30));
    EXPECT_EQ(rig.buffers[2].missing, (std::vector<Hole>{{0, 30, HoleCause::no_buffer}}));
    EXPECT_EQ(rig.ledger()[Drop::no_buffer], 130U);
    EXPECT_EQ(rig.counters().missing, 130U);
}

TEST(Slots, AConstantPsnIsNoticedOrLeavesTheLossUnknown) {
    StreamConfig by_arrival = slots(10);
    by_arrival.placement = Placement::arrival;
    Rig stuck{slots(10)}, served{by_arrival};
    for (int id = 0; id < 10; ++id) {
        stuck.source.headers.psn = {};
        const Frames frames = stuck.source.message(id, 32);
        stuck.feed(frames);
        served.feed(frames);
    }
    EXPECT_GT(stuck.counters().stuck_sequence, 0U);
    ASSERT_EQ(served.buffers.size(), 1U);
    EXPECT_EQ(served.buffers[0].ids(), sequence(0, 10));
    EXPECT_EQ(served.buffers[0].info.unplaced_loss, std::nullopt);
}

TEST(Slots, ArrivalOrderReportsLossAndStopsVouching) {
    StreamConfig config = slots(10);
    config.placement = Placement::arrival;
    Rig rig{config};
    rig.feed(without(rig.source.messages(0, 22), 4, 6));
    ASSERT_EQ(rig.buffers.size(), 2U);
    EXPECT_EQ(rig.buffers[0].info.unplaced_loss, 2U);
    EXPECT_FALSE(rig.buffers[1].info.aligned);
    EXPECT_EQ(rig.counters().lost_packets, 2U);
}

TEST(Slots, ArrivalOrderDropsADuplicateButNotASenderThatRepeatsItself) {
    StreamConfig config = slots(10);
    config.placement = Placement::arrival;
    Rig counting{config}, repeating{config};
    Frames frames = counting.source.messages(0, 10);
    repeating.feed(Frames(10, frames[4]));
    frames.insert(frames.begin() + 7, frames[4]);
    counting.feed(frames);
    EXPECT_EQ(counting.buffers.at(0).ids(), sequence(0, 10));
    EXPECT_EQ(counting.buffers.at(0).info.unplaced_loss, 0U);
    EXPECT_EQ(repeating.buffers.at(0).ids(), Ids(10, 4));
}

TEST(Slots, AWideCounterAlignsAReceiverThatJoinsLate) {
    StreamConfig config = slots(100);
    config.placement = Placement::counter;
    config.counter = {.offset = 1, .width = 7, .big_endian = false, .shift = 4, .strip = 8};
    Rig rig{config};
    rig.source.count = 5'000'000'040;
    rig.feed(rig.source.messages(40, 100));
    rig.finish();
    ASSERT_EQ(rig.buffers.size(), 1U);
    EXPECT_EQ(rig.buffers[0].ids(), with_holes(sequence(0, 100), 0, 40));
    EXPECT_TRUE(rig.buffers[0].info.aligned);
}

TEST(Slots, AWrongIcrcIsDeliveredOnlyIfAskedFor) {
    for (const auto& [policy, flagged] : {std::pair{IcrcPolicy::flag, 1U}, {IcrcPolicy::off, 0U}}) {
        StreamConfig config = slots(10);
        config.icrc = policy;
        Rig rig{config};
        Frames frames = rig.source.messages(0, 10);
        frames[6].back() ^= 1;
        rig.feed(frames);
        ASSERT_EQ(rig.buffers.size(), 1U);
        EXPECT_EQ(rig.buffers[0].ids(), sequence(0, 10));
        EXPECT_EQ(rig.buffers[0].info.flagged, flagged);
    }
}

}  // namespace
}  // namespace rocerx::test
