// UC and RC: messages of several packets, WRITE windows and the responder's replies.
#include <gtest/gtest.h>

#include "pipeline/rig.hpp"

namespace rocerx::test {
namespace {

using Answers = std::vector<Answer>;
namespace syndrome = wire::syndrome;

TEST(Uc, AMessageThatLostAPacketIsAHoleAndTheRestKeepTheirSlots) {
    for (const int lost : {3, 4, 5}) {
        StreamConfig config = slots(3, Transport::uc);
        config.message_size = 700;
        Rig rig{config};
        Frames frames = rig.source.messages(0, 3);
        frames.erase(frames.begin() + lost);
        rig.feed(frames);
        rig.finish();
        EXPECT_EQ(rig.buffers.at(0).ids(), (Ids{0, hole, 2}));
        EXPECT_EQ(rig.ledger().accepted, 6U);
    }
}

TEST(Uc, ARepeatedFirstPacketDoesNotCostItsMessage) {
    Rig rig{packed(700, Transport::uc)};
    const Frames frames = rig.source.message(0, 700);
    rig.feed({frames[0], frames[1], frames[0], frames[1], frames[2]});
    EXPECT_EQ(rig.buffers.at(0).ids(), Ids{0});
    EXPECT_EQ(rig.ledger()[Drop::duplicate], 2U);
}

TEST(Uc, AFlushThatWaitsForAMessageEndsWithIt) {
    StreamConfig config = slots(2, Transport::uc);
    config.message_size = 300;
    Rig rig{config};
    rig.feed(rig.source.messages(0, 1).front());
    rig.request(pipeline::Request::flush);
    rig.wait(2s);
    rig.feed(Source{config}.messages(5, 7));
    EXPECT_EQ(rig.buffers.back().ids(), (Ids{5, 6}));
}

TEST(Uc, APackedMessageThatOutgrowsItsBufferMovesToTheNext) {
    Rig rig{packed(1000, Transport::uc)};
    rig.feed(rig.source.message(0, 400));
    rig.feed(rig.source.message(1, 900));
    rig.feed(rig.source.message(2, 1001));
    rig.finish();
    ASSERT_GE(rig.buffers.size(), 2U);
    EXPECT_EQ(rig.buffers[0].bytes, payload(0, 400));
    EXPECT_EQ(rig.buffers[1].bytes, payload(1, 900));
    EXPECT_EQ(rig.counters().messages, 2U);
    EXPECT_EQ(rig.ledger()[Drop::wrong_length], 1U);
}

TEST(Write, KeyAndRangeAreCheckedWithoutOverflow) {
    Rig rig{region(1024)};
    const std::uint64_t start = rig.config.address;
    for (const std::uint64_t address : {start - 1, start + 4096 - 31, start + 4096, ~0UL - 8}) {
        rig.source.headers.address = address;
        rig.feed(rig.source.message(0, 32));
    }
    rig.source.headers.address = start;
    ++rig.source.headers.rkey;
    rig.feed(rig.source.message(0, 32));
    rig.finish();
    EXPECT_EQ(rig.ledger()[Drop::access_denied], 5U);
    EXPECT_TRUE(rig.buffers.empty());
}

TEST(Write, RewritingOneAddressGivesABufferEachTime) {
    Rig rig{region(64)};
    for (int id = 0; id < 3; ++id) {
        rig.source.headers.address = rig.config.address;
        rig.feed(rig.source.message(id, 32));
    }
    rig.finish();
    ASSERT_EQ(rig.buffers.size(), 3U);
    EXPECT_EQ(rig.buffers[2].ids(), (Ids{2, hole}));
    EXPECT_EQ(rig.buffers[2].missing, (std::vector<Hole>{{32, 32}}));
}

TEST(Write, PassesThroughOneWindowNeverMix) {
    const auto passes = [](Rig& rig, bool restarts) {
        Frames frames;
        for (int pass = 0; pass < 4; ++pass) {
            rig.source.headers.address = rig.config.address;
            if (restarts) rig.source.headers.psn = {};
            for (Bytes& frame : rig.source.messages(8 * pass, 8 * pass + 8)) frames.push_back(std::move(frame));
        }
        return frames;
    };
    for (const int fault : {0, 1, 2}) {
        Rig rig{region(8 * 32)};
        Frames frames = passes(rig, fault == 2);
        if (fault == 0) std::swap(frames[7], frames[8]);
        if (fault == 1) frames.erase(frames.begin() + 3, frames.begin() + 11);
        if (fault == 2) frames.erase(frames.begin() + 8);
        rig.feed(frames);
        ASSERT_EQ(rig.buffers.size(), 4U) << fault;
        EXPECT_EQ(rig.buffers[1].ids()[7], 15);
        EXPECT_EQ(rig.buffers[2].ids(), sequence(16, 24));
        EXPECT_EQ(rig.buffers[3].ids(), sequence(24, 32));
    }
}

TEST(Write, AnImmediateEndsAFrameIfSoConfigured) {
    StreamConfig config = region(1024);
    config.close_on_immediate = true;
    Rig rig{config};
    rig.feed(rig.source.messages(0, 5));
    rig.source.immediate = true;
    rig.feed(rig.source.messages(5, 6));
    ASSERT_EQ(rig.buffers.size(), 1U);
    EXPECT_EQ(rig.buffers[0].info.closed, CloseReason::immediate);
    EXPECT_EQ(rig.buffers[0].messages.at(0).immediate, 5U);
    EXPECT_EQ(rig.buffers[0].messages.at(0).offset, 160U);
}

TEST(Write, AStrayDoesNotCostTheWindowInProgress) {
    Rig rig{region(32 * 200)};
    Source stray{rig.config};
    stray.headers.psn = wire::Psn{0x333333};
    rig.feed(rig.source.messages(0, 100));
    rig.feed(stray.message(9999, 32));
    rig.feed(rig.source.messages(100, 200));
    ASSERT_EQ(rig.buffers.size(), 1U);
    EXPECT_EQ(rig.buffers[0].ids(), sequence(0, 200));
}

TEST(Rc, AcksAreCoalescedAndAGapGetsOneNak) {
    Rig rig{slots(100, Transport::rc)};
    const Frames frames = rig.source.messages(0, 8);
    rig.feed({frames[0], frames[1], frames[2]});
    rig.feed({frames[4], frames[5]}, 1);
    rig.feed({frames[3], frames[4]});
    rig.feed(frames[1]);
    EXPECT_EQ(
        rig.take_answers(),
        (Answers{
            {syndrome::ack, 2, 3}, {syndrome::sequence_error, 3, 3}, {syndrome::ack, 4, 5}, {syndrome::ack, 4, 5}}));
    EXPECT_EQ(rig.counters().messages, 5U);
}

TEST(Rc, NoBufferMeansRnrAndNoLoss) {
    StreamConfig config = slots(2, Transport::rc);
    config.buffers = 1;
    Rig rig{config};
    const Frames frames = rig.source.messages(0, 4);
    rig.hold(true);
    rig.feed(frames);
    EXPECT_EQ(rig.take_answers(), (Answers{{syndrome::rnr | 14, 2, 2}}));
    rig.hold(false);
    rig.feed({frames[2], frames[3]});
    EXPECT_EQ(rig.buffers.at(1).ids(), (Ids{2, 3}));
}

TEST(Rc, AFaultGetsItsNakAndTheStreamRecovers) {
    constexpr std::uint8_t read = 0x0c, fetch_add = 0x14, write = 0x0a;
    for (const auto& [opcode, nak] : {std::pair{read, syndrome::invalid_request},
                                      {fetch_add, syndrome::invalid_request},
                                      {write, syndrome::access_error}}) {
        Rig rig{region(64, Transport::rc)};
        rig.feed(
            rig.source.frame({.opcode = opcode, .qpn = 7, .write_length = 4}, payload(0, opcode == write ? 4 : 0)));
        rig.feed(rig.source.messages(0, 2));
        EXPECT_EQ(rig.take_answers(), (Answers{{nak, 0, 0}, {syndrome::ack, 1, 2}}));
        EXPECT_EQ(rig.buffers.at(0).ids(), (Ids{0, 1}));
    }
}

TEST(Rc, ARestartedSenderIsToldFromARetransmission) {
    Rig rig{packed(4096, Transport::rc)};
    const Frames frames = rig.source.messages(0, 3);
    rig.feed(frames);
    rig.wait(2s);
    rig.feed(frames);
    rig.source.headers.psn = {};
    rig.feed(rig.source.messages(3, 6));
    rig.finish();
    ASSERT_EQ(rig.buffers.size(), 2U);
    EXPECT_EQ(rig.buffers[1].ids(), sequence(3, 6));
    EXPECT_EQ(rig.ledger()[Drop::duplicate], 3U);
}

TEST(Rc, ASenderThatReconnectsNearbyIsFollowedOnceItSendsAgain) {
    for (const std::uint32_t psn : {1000, 9000}) {
        StreamConfig config = packed(4096, Transport::rc);
        config.first_psn.reset();
        Rig rig{config};
        rig.source.headers.psn = wire::Psn{5000};
        rig.feed(rig.source.messages(0, 3));
        rig.source.headers.psn = wire::Psn{psn};
        const Frames frames = rig.source.messages(3, 6);
        for (int attempt = 0; attempt < 3; ++attempt) rig.wait(2s), rig.feed(frames);
        rig.finish();
        ASSERT_EQ(rig.buffers.size(), 2U);
        EXPECT_EQ(rig.buffers[1].ids(), sequence(3, 6));
    }
}

TEST(Rc, AReceiverWithNoFirstPsnPicksUpARunningSender) {
    StreamConfig config = packed(4096, Transport::rc);
    config.first_psn.reset();
    Rig rig{config};
    rig.source.headers.psn = wire::Psn{5000};
    rig.feed(rig.source.message(0, 600).back());
    rig.feed(rig.source.message(1, 600));
    rig.finish();
    EXPECT_EQ(rig.take_answers().back().psn, 5005U);
    EXPECT_EQ(rig.buffers.at(0).ids(), Ids{1});
    EXPECT_EQ(rig.ledger()[Drop::incomplete_message], 1U);
}

TEST(Rc, ATimeoutWaitsForAMessageThatIsPartlyAcknowledged) {
    Rig rig{packed(4096, Transport::rc)};
    const Frames frames = rig.source.message(0, 600);
    rig.feed({frames[0], frames[1]});
    rig.wait(3s);
    rig.feed(frames[2]);
    rig.wait(3s);
    EXPECT_EQ(rig.buffers.at(0).ids(), Ids{0});
}

}  // namespace
}  // namespace rocerx::test
