// The promises, over random streams and faults. RC_PARAMS="seed=N max_success=M" runs other and more cases.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "pipeline/model.hpp"

namespace rocerx::test {
namespace {

struct Case {
    Kind kind;
    Transport transport;
};

template <class Property>
void for_any_scenario(Case which, Property property) {
    setenv("RC_PARAMS", "seed=1 max_success=150 noshrink=1", 0);
    EXPECT_TRUE(rc::check([&] {
        Scenario scenario{*rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>()), which.kind, which.transport};
        RC_LOG() << scenario.describe();
        property(scenario);
    }));
}

/// What each message's place in a buffer holds. In a WRITE window, a message may be there in part.
Ids contents(const Delivered& buffer, const Scenario& scenario) {
    if (buffer.info.layout != Layout::region) return buffer.ids();
    Delivered by_message = buffer;
    by_message.info.message_size = scenario.message_size;
    Ids ids = by_message.ids();
    for (const Hole& gap : buffer.missing)
        for (auto at = gap.first; at < gap.first + gap.count; ++at) ids[at / scenario.message_size] = hole;
    return ids;
}

void check_holes(const Delivered& buffer, const Ids& ids) {
    const std::uint64_t unit = std::max<std::uint64_t>(buffer.info.message_size, 1);
    std::int64_t listed = 0;
    for (const Hole& gap : buffer.missing) {
        RC_ASSERT(identify(std::span{buffer.bytes}.subspan(gap.first * unit, gap.count * unit)) == hole);
        listed += gap.count;
    }
    RC_ASSERT(std::count(ids.begin(), ids.end(), garbage) == 0);
    if (buffer.info.layout != Layout::region) RC_ASSERT(std::count(ids.begin(), ids.end(), hole) == listed);
}

/// The model: message i belongs in slot i mod n of a buffer that holds nothing but acquisition i div n.
void check_places(const Delivered& buffer, const Ids& ids, std::int64_t per_buffer) {
    if (!buffer.info.aligned || buffer.info.unplaced_loss != 0 || buffer.info.layout == Layout::packed) return;
    std::set<std::int64_t> starts;
    for (std::size_t slot = 0; slot < ids.size(); ++slot)
        if (ids[slot] != hole) starts.insert(ids[slot] - slot);
    RC_ASSERT(starts.size() <= 1U);
    for (const std::int64_t start : starts) RC_ASSERT(start % per_buffer == 0);
}

/// Checks every buffer, and returns the messages delivered, in order.
Ids check_buffers(const Rig& rig, const Scenario& scenario) {
    Ids delivered;
    for (std::size_t i = 0; i < rig.buffers.size(); ++i) {
        const Ids ids = contents(rig.buffers[i], scenario);
        RC_LOG() << name(rig.buffers[i].info.closed) << (rig.buffers[i].info.aligned ? ", aligned: " : ": ")
                 << rc::toString(ids) << "\n";
        check_holes(rig.buffers[i], ids);
        check_places(rig.buffers[i], ids, scenario.per_buffer);
        if (i > 0) RC_ASSERT(rig.buffers[i].info.sequence > rig.buffers[i - 1].info.sequence);
        std::copy_if(ids.begin(), ids.end(), back_inserter(delivered), [](auto id) { return id != hole; });
    }
    return delivered;
}

/// Whether nothing but the network can have cost a message.
bool must_deliver_all_that_arrived(const Scenario& scenario, const Rig& rig) {
    const bool one_packet = scenario.config.transport == Transport::ud || scenario.message_size < 249;
    const bool has_room = scenario.per_buffer >= 16 || scenario.config.buffers == 40;
    const bool in_order = !scenario.reordering && (one_packet || !scenario.duplicates);
    const bool reorderable = one_packet && has_room && !scenario.config.rkey;
    return !rig.ledger()[Drop::no_buffer] && !scenario.outage && (in_order || reorderable);
}

class Unreliable : public testing::TestWithParam<Case> {};

TEST_P(Unreliable, EveryByteIsTheSendersInItsPlaceOrAListedHole) {
    for_any_scenario(GetParam(), [](Scenario& scenario) {
        Rig rig{scenario.config, {.copy_with_kernel = scenario.chance(50)}};
        scenario.play(rig);
        const Ids delivered = check_buffers(rig, scenario);
        const std::set<std::int64_t> distinct(delivered.begin(), delivered.end());
        const bool by_arrival = GetParam().kind == Kind::arrival || GetParam().kind == Kind::packed;
        // A WRITE's PSN is all that marks it as a duplicate, and a restart wipes that record.
        const bool forgets = GetParam().kind == Kind::write && scenario.restarts;
        RC_ASSERT(by_arrival || forgets || distinct.size() == delivered.size());
        if (must_deliver_all_that_arrived(scenario, rig))
            RC_ASSERT(distinct.size() == scenario.acquisitions * scenario.per_buffer - scenario.damaged.size());
    });
}

TEST_P(Unreliable, ACrewGivesTheSameBytesHolesAndLedger) {
    for_any_scenario(GetParam(), [](Scenario& scenario) {
        scenario.burst = scenario.pick({40, 256});
        Scenario twin = scenario;
        Rig alone{scenario.config}, helped{scenario.config, {}, 2};
        scenario.play(alone);
        twin.play(helped);
        RC_ASSERT(helped.agrees_with(alone));
    });
}

// Beside another stream, a datagram's streak is written down only when something else happens.
TEST_P(Unreliable, StreaksGiveTheSameBytesHolesAndLedger) {
    for_any_scenario(GetParam(), [](Scenario& scenario) {
        Scenario twin = scenario;
        StreamConfig idle = slots(1);
        ++idle.qpn;
        Rig neighbour{idle};
        pipeline::Setup setup{.copy_with_kernel = true};
        if (scenario.acquisitions % 2) setup.streams = {neighbour.binding()};
        Rig one_by_one{scenario.config}, in_streaks{scenario.config, setup};
        scenario.play(one_by_one);
        twin.play(in_streaks);
        RC_ASSERT(in_streaks.agrees_with(one_by_one));
    });
}

INSTANTIATE_TEST_SUITE_P(Property, Unreliable,
                         testing::Values(Case{Kind::psn, Transport::ud}, Case{Kind::immediate, Transport::ud},
                                         Case{Kind::counter, Transport::ud}, Case{Kind::arrival, Transport::ud},
                                         Case{Kind::packed, Transport::ud}, Case{Kind::psn, Transport::uc},
                                         Case{Kind::immediate, Transport::uc}, Case{Kind::counter, Transport::uc},
                                         Case{Kind::arrival, Transport::uc}, Case{Kind::packed, Transport::uc},
                                         Case{Kind::write, Transport::uc}));

/// A go-back-N sender, over a network that harms both directions.
void send_reliably(Scenario& scenario, Rig& rig) {
    Frames packets;
    for (std::int64_t number = 0; number < scenario.acquisitions; ++number)
        for (auto& packet : scenario.acquisition(rig.source, number)) packets.push_back(std::move(packet.second));
    const wire::Psn first{scenario.config.first_psn.value_or(0)};
    for (std::size_t acknowledged = 0, rounds = 0; acknowledged < packets.size(); ++rounds) {
        RC_ASSERT(rounds < 100 * packets.size());
        Frames flight;
        for (std::size_t i = acknowledged; i < std::min(acknowledged + 48, packets.size()); ++i) {
            if (scenario.chance(scenario.loss)) continue;
            flight.push_back(scenario.chance(scenario.corruption) ? corrupted(packets[i]) : packets[i]);
            if (scenario.chance(scenario.duplicates)) flight.push_back(packets[i]);
            if (scenario.chance(scenario.reordering))
                std::swap(flight.back(), flight[scenario.random() % flight.size()]);
        }
        rig.hold(scenario.chance(scenario.stalls));
        rig.feed(flight, scenario.burst);
        if (scenario.pauses && scenario.chance(10)) rig.wait(scenario.chance(30) ? 1100ms : 6ms);
        for (const Answer& answer : rig.take_answers()) {
            RC_ASSERT(answer.syndrome <= wire::syndrome::sequence_error);
            const std::size_t upto = (wire::Psn{answer.psn} - first) + (answer.syndrome == wire::syndrome::ack);
            if (!scenario.chance(scenario.loss)) acknowledged = std::max(acknowledged, upto);
        }
    }
    rig.finish();
}

/// The bytes that were delivered, without the holes.
Bytes present_bytes(const Rig& rig) {
    Bytes all;
    for (const Delivered& buffer : rig.buffers) {
        const std::uint64_t unit = std::max<std::uint64_t>(buffer.info.message_size, 1);
        auto from = buffer.bytes.begin();
        for (const Hole& gap : buffer.missing) {
            all.insert(all.end(), from, buffer.bytes.begin() + gap.first * unit);
            from = buffer.bytes.begin() + (gap.first + gap.count) * unit;
        }
        all.insert(all.end(), from, buffer.bytes.end());
    }
    return all;
}

class Reliable : public testing::TestWithParam<Kind> {};

TEST_P(Reliable, EveryMessageIsDeliveredOnceAndInOrder) {
    for_any_scenario({GetParam(), Transport::rc}, [](Scenario& scenario) {
        const bool streaming = scenario.chance(50);
        const auto helpers = scenario.chance(30) ? std::optional{1U} : std::nullopt;
        Rig rig{scenario.config, {.copy_with_kernel = streaming}, helpers};
        send_reliably(scenario, rig);
        check_buffers(rig, scenario);
        Bytes sent;
        for (const auto id : sequence(0, scenario.acquisitions * scenario.per_buffer))
            for (const auto byte : payload(id, scenario.message_size)) sent.push_back(byte);
        RC_ASSERT_FALSE(bool(present_bytes(rig) != sent));
    });
}

INSTANTIATE_TEST_SUITE_P(Property, Reliable,
                         testing::Values(Kind::psn, Kind::immediate, Kind::counter, Kind::arrival, Kind::packed,
                                         Kind::write));

}  // namespace
}  // namespace rocerx::test
