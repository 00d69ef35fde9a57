// Times single polls, deliveries and ACKs of a polled Receiver on a net_ring port, and prints their quantiles.
//   latency EAL-OPTIONS -- CONSUMER-CPU
// One thread sends and polls in turn, so a frame is in that CPU's cache when it is polled.
#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <rocerx/rocerx.hpp>
#include <thread>

#include "dpdk/sizing.hpp"
#include "dpdk/transmitter.hpp"
#include "frames.hpp"

namespace rocerx::bench {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::uint32_t small_messages = 1152;  // about 1 MB
constexpr unsigned full_burst = dpdk::burst_size;

class Samples {
public:
    void add(Clock::duration time) { times_.push_back(time); }

    /// Leaves out a quantile that there are too few samples for.
    void print(const std::string& name) {
        std::ranges::sort(times_);
        const std::size_t count = times_.size();
        const auto microseconds = [&](std::size_t index) { return fmt::format("{:.2f}", times_[index] / 1.0us); };
        const auto one_in = [&](std::size_t n) { return count < n ? "-" : microseconds(count - 1 - count / n); };
        fmt::print("{:<52}{:>9}{:>9}{:>9}{:>9}{:>9}\n", name, count, one_in(2), one_in(100), one_in(1000),
                   microseconds(count - 1));
    }

private:
    std::vector<Clock::duration> times_;
};

struct Scenario {
    Transport transport = Transport::ud;
    std::uint32_t messages = small_messages;  ///< in a buffer
    std::chrono::nanoseconds timeout = 10s;
    bool consumer_polls = false;  ///< else it sleeps, and the poll that delivers has to wake it

    Config configure(const std::string& device) const {
        StreamConfig stream{.name = "timed", .transport = transport, .qpn = qpn, .message_size = payload_size};
        stream.messages_per_buffer = messages;
        stream.first_psn = 0;
        stream.timeout = timeout;
        if (transport == Transport::rc) {
            stream.peer_qpn = qpn;
            stream.placement = Placement::arrival;
        } else {
            stream.qkey = qkey;
        }
        return {.ports = {{.name = "link", .device = device}}, .streams = {stream}};
    }
};

/// A sender, a receiver and a consumer on another CPU.
class Rig {
public:
    Rig(const Scenario& scenario, unsigned consumer_cpu)
        : scenario_{scenario}, receiver_{scenario.configure(link_.receiver_device()), {.polled = true}} {
        receiver_.start();
        consumer_ = std::jthread{[this, consumer_cpu] { consume(consumer_cpu); }};
    }
    Rig(const Rig&) = delete;
    Rig& operator=(const Rig&) = delete;
    ~Rig() { receiver_.stop(); }

    /// Puts the next frames on the link. Returns the time just before the last was there.
    Clock::time_point send(unsigned count) {
        constexpr unsigned at_once = dpdk::Transmitter::max_burst;
        for (; count > at_once; count -= at_once) send_at_once(at_once);
        return send_at_once(count);
    }
    Clock::time_point send_at_once(unsigned count) {
        const auto room = port_.reserve();
        if (room.size() < count) throw Error{"the link is full"};
        std::array<std::uint32_t, full_burst> sizes{};
        for (unsigned i = 0; i < count; ++i) sizes[i] = build_send(room[i], scenario_.transport, psn_++);
        sent_ += count;
        const auto start = Clock::now();
        port_.send({sizes.data(), count});
        return start;
    }
    void lose(unsigned count) { psn_ += count; }

    Clock::duration poll() {
        const auto start = Clock::now();
        receiver_.poll();
        return Clock::now() - start;
    }

    /// Sends and polls in bursts.
    void transfer(unsigned count, Samples* polls = nullptr) {
        for (unsigned burst = 0; count > 0; count -= burst) {
            send(burst = std::min(count, full_burst));
            const auto time = poll();
            if (polls) polls->add(time);
        }
    }

    /// Polls until the consumer has had one more buffer. Returns the longest of these polls.
    Clock::duration await_buffer(CloseReason expected) {
        Clock::duration longest{};
        const auto deadline = Clock::now() + 5s;
        for (++awaited_; taken_ < awaited_; longest = std::max(longest, poll()))
            if (Clock::now() > deadline) throw Error{"a buffer was not delivered"};
        if (closed_ != expected) throw Error{fmt::format("a buffer was closed by '{}'", name(closed_.load()))};
        return longest;
    }
    Clock::time_point taken_at() const { return taken_at_; }

    /// Polls once, which must bring the sender an ACK. Returns when it had that.
    Clock::time_point await_ack() {
        receiver_.poll();
        const auto replies = port_.receive();
        const auto now = Clock::now();
        constexpr unsigned bth_at = wire::ethernet_size + wire::ipv4_size + wire::udp_size;
        if (replies.size() != 1 || replies[0].data[bth_at] != wire::ack_opcode ||
            replies[0].data[bth_at + wire::bth_size] > wire::syndrome::ack)
            throw Error{"a request got no ACK from the poll that took it"};
        return now;
    }

    void check_nothing_dropped() {
        receiver_.stop();
        const auto accepted = receiver_.statistics().ledger.accepted;
        if (accepted != sent_) throw Error{fmt::format("only {} of {} frames were accepted", accepted, sent_)};
    }

private:
    void consume(unsigned cpu) {
        cpu_set_t cpus{};
        CPU_SET(cpu, &cpus);
        sched_setaffinity(0, sizeof cpus, &cpus);
        const Stream stream = receiver_.streams().front();
        for (Next next; !next.ended;) {
            next = scenario_.consumer_polls ? stream.try_next() : stream.next(1s);
            if (!next.buffer) continue;
            taken_at_ = Clock::now();
            closed_ = next.buffer->info().closed;
            next.buffer.reset();
            ++taken_;
        }
    }

    static std::string next_link_name() {
        static unsigned links = 0;
        return fmt::format("link{}", links++);
    }

    const Scenario scenario_;
    dpdk::VirtualLink link_{next_link_name()};
    dpdk::Transmitter port_{{.device = link_.sender_device(), .frame_size = 1514}};
    Receiver receiver_;
    std::uint64_t psn_ = 0, sent_ = 0, awaited_ = 0;
    alignas(64) std::atomic<std::uint64_t> taken_ = 0;
    std::atomic<Clock::time_point> taken_at_;
    std::atomic<CloseReason> closed_;
    std::jthread consumer_;
};

std::string size_of(std::uint32_t messages) { return fmt::format("{:.0f} MB", 1e-6 * messages * payload_size); }

/// What the host's interrupts alone add to a step about as long as a poll.
void time_noise() {
    Samples steps;
    for (int i = 0; i < 100'000; ++i) {
        const auto start = Clock::now();
        auto now = start;
        while (now - start < 3us) now = Clock::now();
        steps.add(now - start);
    }
    steps.print("the host's noise: a wait of 3 us");
}

void time_polls(unsigned cpu, std::uint32_t messages, unsigned buffers) {
    Rig rig{{.messages = messages}, cpu};
    Samples all, closing;
    for (unsigned i = 0; i < buffers; ++i) {
        rig.transfer(messages - full_burst, &all);
        rig.send(full_burst);
        const auto time = rig.poll();
        all.add(time), closing.add(time);
        rig.await_buffer(CloseReason::full);
    }
    rig.check_nothing_dropped();
    all.print(fmt::format("poll of {} frames, {} buffers", full_burst, size_of(messages)));
    closing.print("  those that deliver and wake a consumer");
}

void time_timeouts(unsigned cpu, std::uint32_t messages, unsigned buffers) {
    Rig rig{{.messages = messages, .timeout = 1ms}, cpu};
    Samples longest;
    for (unsigned i = 0; i < buffers; ++i) {
        rig.send(full_burst);
        rig.lose(messages - full_burst);
        longest.add(rig.await_buffer(CloseReason::timeout));
    }
    rig.check_nothing_dropped();
    longest.print(fmt::format("longest poll around a timeout, {} buffers", size_of(messages)));
}

void time_delivery(unsigned cpu, std::uint32_t messages, unsigned buffers, unsigned last_burst) {
    Rig rig{{.messages = messages, .consumer_polls = true}, cpu};
    Samples delays;
    for (unsigned i = 0; i < buffers; ++i) {
        rig.transfer(messages - last_burst);
        const auto sent = rig.send(last_burst);
        rig.await_buffer(CloseReason::full);
        delays.add(rig.taken_at() - sent);
    }
    rig.check_nothing_dropped();
    delays.print(fmt::format("last packet to consumer, {}, burst of {}", size_of(messages), last_burst));
}

void time_acks(unsigned cpu) {
    Rig rig{{.transport = Transport::rc}, cpu};
    Samples delays;
    for (unsigned request = 1; request <= 200 * small_messages; ++request) {
        const auto sent = rig.send(1);
        delays.add(rig.await_ack() - sent);
        if (request % small_messages == 0) rig.await_buffer(CloseReason::full);
    }
    rig.check_nothing_dropped();
    delays.print("RC request to its ACK");
}

void time_all(unsigned cpu) {
    fmt::print("{:<52}{:>9}{:>9}{:>9}{:>9}{:>9}\n", "latency, us", "samples", "median", "p99", "p99.9", "longest");
    time_noise();
    time_polls(cpu, reference_messages, 20);
    time_polls(cpu, small_messages, 5000);
    time_timeouts(cpu, reference_messages, 10);
    time_timeouts(cpu, small_messages, 1000);
    time_delivery(cpu, reference_messages, 20, 1);
    time_delivery(cpu, small_messages, 5000, 1);
    time_delivery(cpu, small_messages, 5000, full_burst);
    time_acks(cpu);
}

}  // namespace
}  // namespace rocerx::bench

int main(int argc, char** argv) try {
    const rocerx::Eal eal{{.eal = {"-m", "512"}}, argc, argv};
    if (eal.remaining().size() != 1) throw rocerx::ConfigError{"usage: latency EAL-OPTIONS -- CONSUMER-CPU"};
    rocerx::bench::time_all(std::stoul(eal.remaining().front()));
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
}
