// An engine with its buffers and its log, and traffic to feed it.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <functional>

#include "connectx.hpp"
#include "dpdk/engine.hpp"
#include "wire/builder.hpp"

namespace rocerx::dpdk::test {

/// Beside the main lcore, 0.
inline constexpr unsigned worker_lcores = 4;

IpAddress ip(std::string_view text);

/// UD into slots, QPN 0x100 + index, PSN from 0, with timeouts that no test reaches.
StreamConfig make_stream(unsigned index, std::uint64_t message_size = 100, std::uint64_t per_buffer = 16);
Config make_config(const std::string& device, unsigned streams);

Bytes payload_of(const StreamConfig& stream, std::uint32_t psn);
/// That packet from a sender that fits the stream's filters; by default 192.0.2.1.
Bytes frame_of(const StreamConfig& stream, std::uint32_t psn,
               const std::function<void(wire::Route&, wire::Headers&)>& change = {});
Bytes arp_request(const IpAddress& target);

/// Fails the test if that takes a minute.
void wait_until(const std::function<bool()>& done);

/// What a stream delivered.
struct Output {
    Bytes bytes;
    std::vector<std::vector<Hole>> holes;
    bool operator==(const Output&) const = default;
};

/// Hands out each of a stream's buffers once.
class Sink final : public placement::BufferQueue {
public:
    explicit Sink(const StreamConfig& config);
    placement::BufferState* acquire() noexcept override;
    void deliver(placement::BufferState& buffer) noexcept override;

    /// Any thread.
    std::size_t delivered() const { return count_; }
    /// Once the engine has stopped.
    Output output();
    const BufferInfo& info(std::size_t buffer) const { return delivered_.at(buffer)->contents.info; }

private:
    std::vector<std::byte> memory_;
    std::deque<placement::BufferState> buffers_;
    std::size_t acquired_ = 0;
    std::vector<placement::BufferState*> delivered_;
    std::atomic<std::size_t> count_ = 0;
};

struct Rig {
    /// Starts the engine.
    explicit Rig(Config wanted, EngineOptions options = {});

    /// Waits until the ledger has that many frames.
    void wait_for(std::uint64_t frames) const;
    /// Stops, and checks that the ledger balances.
    Statistics finish();
    /// How many lines of the log have that text.
    std::size_t logged(std::string_view text) const;
    /// Checks that the stream delivered exactly packets 0 to `count` - 1, in whole buffers.
    void expect_whole(std::size_t stream, std::uint32_t count);

    const Config config;
    std::vector<std::string> log;
    std::deque<Sink> sinks;
    Engine engine;
};

/// What the process holds, which a finished run must leave as it was.
struct Holdings {
    static Holdings now();
    std::size_t pools, heap_bytes, descriptors, threads, busy_lcores, owned_ports;
    bool operator==(const Holdings&) const = default;
};
std::ostream& operator<<(std::ostream& out, const Holdings& holdings);

}  // namespace rocerx::dpdk::test
