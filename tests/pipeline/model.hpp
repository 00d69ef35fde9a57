// Random streams and random things that happen to their packets, for the property tests.
#pragma once

#include <random>
#include <set>

#include "pipeline/rig.hpp"

namespace rocerx::test {

enum class Kind { psn, immediate, counter, arrival, packed, write };

/// Everything follows from the seed, so that a failure can be replayed.
struct Scenario {
    Scenario(std::uint64_t seed, Kind kind, Transport transport);

    std::uint64_t pick(std::initializer_list<std::uint64_t> choices) {
        return choices.begin()[random() % choices.size()];
    }
    bool chance(unsigned percent) { return random() % 100 < percent; }

    /// The packets of one acquisition, each with its message's number.
    std::vector<std::pair<std::int64_t, Bytes>> acquisition(Source& source, std::int64_t number) const;
    /// Sends everything through a faulty network, and ends the run.
    void play(Rig& rig);

    std::string describe() const;

    std::mt19937_64 random;
    StreamConfig config;
    std::int64_t per_buffer, acquisitions;
    std::size_t message_size, burst;
    unsigned loss, duplicates, corruption, reordering, stalls;  ///< percent
    bool restarts, pauses, outage;
    std::set<std::int64_t> damaged;  ///< messages that lost a packet on the way

private:
    void configure(Kind kind, Transport transport);
    Frames disturb(const std::vector<std::pair<std::int64_t, Bytes>>& packets);
};

}  // namespace rocerx::test
