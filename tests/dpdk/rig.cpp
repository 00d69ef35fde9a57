#include "rig.hpp"

#include <fmt/format.h>
#include <rte_malloc.h>
#include <sched.h>

#include <filesystem>
#include <rocerx/eal.hpp>
#include <thread>

#include "dpdk/device.hpp"
#include "dpdk/transmitter.hpp"

namespace rocerx::dpdk::test {

IpAddress ip(std::string_view text) { return IpAddress::parse(text).value_or(IpAddress{}); }

StreamConfig make_stream(unsigned index, std::uint64_t message_size, std::uint64_t per_buffer) {
    return {.name = fmt::format("s{}", index),
            .qpn = 0x100 + index,
            .qkey = 0x11111111,
            .message_size = message_size,
            .messages_per_buffer = per_buffer,
            .buffers = 4,
            .first_psn = 0,
            .timeout = std::chrono::hours{1}};
}

Config make_config(const std::string& device, unsigned streams) {
    Config config{.ports = {{.name = "nic", .device = device, .rx_descriptors = 1024}}};
    for (unsigned i = 0; i < streams; ++i) config.streams.push_back(make_stream(i));
    // The lcores share a few CPUs with each other and with the test.
    config.idle_sleep = std::chrono::microseconds{100};
    return config;
}

Bytes payload_of(const StreamConfig& stream, std::uint32_t psn) {
    Bytes payload(stream.message_size);
    for (std::size_t i = 0; i < payload.size(); ++i)
        payload[i] = ((psn + 1) * 2654435761U + stream.qpn * 40503U * i) >> 13;
    return payload;
}

Bytes frame_of(const StreamConfig& stream, std::uint32_t psn,
               const std::function<void(wire::Route&, wire::Headers&)>& change) {
    wire::Route route{.tag = stream.vlan.value_or(0), .source_ip = stream.source_ip.value_or(ip("192.0.2.1"))};
    route.destination_ip = ip(route.source_ip.is_v4() ? "192.0.2.2" : "2001:db8::2");
    wire::Headers headers{.source_port = stream.source_udp_port.value_or(0xc000),
                          .opcode = wire::data_opcode(stream.transport, wire::Operation::send, true, true, false),
                          .ack_requested = stream.transport == Transport::rc,
                          .qpn = stream.qpn,
                          .psn = wire::Psn{psn},
                          .qkey = stream.qkey};
    if (change) change(route, headers);
    Bytes room(2 * kernels::slack + wire::max_frame_size);
    std::uint8_t* frame = &room[kernels::slack];
    return {frame, frame + wire::build(frame, route, headers, payload_of(stream, psn), kernels::choose())};
}

Bytes arp_request(const IpAddress& target) {
    Bytes frame{255, 255, 255, 255, 255, 255, 2, 0, 0, 0, 0, 1, 8,   6, 0, 1,
                8,   0,   6,   4,   0,   1,   2, 0, 0, 0, 0, 1, 192, 0, 2, 1};
    frame.resize(60);
    std::copy_n(&target.bytes[12], 4, &frame[38]);
    return frame;
}

void wait_until(const std::function<bool()>& done) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes{1};
    while (!done()) {
        if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error{"waited in vain"};
        std::this_thread::sleep_for(std::chrono::microseconds{200});
    }
}

Sink::Sink(const StreamConfig& config) : memory_(config.buffers * config.buffer_bytes()) {
    for (std::size_t i = 0; i < config.buffers; ++i)
        buffers_.emplace_back(config, std::span{memory_}.subspan(i * config.buffer_bytes(), config.buffer_bytes()));
}

placement::BufferState* Sink::acquire() noexcept {
    return acquired_ < buffers_.size() ? &buffers_[acquired_++] : nullptr;
}

void Sink::deliver(placement::BufferState& buffer) noexcept {
    delivered_.push_back(&buffer);
    ++count_;
}

Output Sink::output() {
    Output output;
    for (auto* buffer : delivered_) {
        buffer->seal();
        output.bytes.insert(output.bytes.end(), buffer->data(), buffer->data() + buffer->contents.bytes.size());
        output.holes.push_back(buffer->contents.missing);
    }
    return output;
}

Rig::Rig(Config wanted, EngineOptions options)
    : config{std::move(wanted)},
      engine{config, {std::move(options.lcores), options.host_polls, [this](Severity, std::string_view line) {
                          log.emplace_back(line);
                      }}} {
    Bindings bindings;
    for (const auto& stream : config.streams) bindings.queues.push_back(&sinks.emplace_back(stream));
    engine.start(bindings);
}

void Rig::wait_for(std::uint64_t frames) const {
    wait_until([&] { return engine.statistics().ledger.frames >= frames; });
}

Statistics Rig::finish() {
    engine.stop();
    auto statistics = engine.statistics();
    const Ledger& ledger = statistics.ledger;
    EXPECT_EQ(ledger.frames, ledger.accepted + ledger.control + ledger.total_dropped());
    return statistics;
}

std::size_t Rig::logged(std::string_view text) const {
    return std::ranges::count_if(log, [&](const std::string& line) { return line.find(text) != std::string::npos; });
}

void Rig::expect_whole(std::size_t stream, std::uint32_t count) {
    Bytes expected;
    for (std::uint32_t psn = 0; psn < count; ++psn)
        std::ranges::copy(payload_of(config.streams[stream], psn), std::back_inserter(expected));
    EXPECT_TRUE(sinks[stream].output().bytes == expected) << "stream " << stream;
}

Holdings Holdings::now() {
    const auto entries = [](const char* folder) -> std::size_t {
        return std::distance(std::filesystem::directory_iterator{folder}, {});
    };
    Holdings holdings{.descriptors = entries("/proc/self/fd"), .threads = entries("/proc/self/task")};
    rte_mempool_walk([](rte_mempool*, void* count) { ++*static_cast<std::size_t*>(count); }, &holdings.pools);
    rte_malloc_socket_stats heap{};
    rte_malloc_get_socket_stats(0, &heap);
    holdings.heap_bytes = heap.heap_allocsz_bytes;
    holdings.busy_lcores = std::ranges::count_if(find_lcores(), &Lcore::busy);
    holdings.owned_ports = rte_eth_dev_count_total() - rte_eth_dev_count_avail();
    return holdings;
}

std::ostream& operator<<(std::ostream& out, const Holdings& holdings) {
    return out << fmt::format("{} pools, {} heap bytes, {} descriptors, {} threads, {} busy lcores, {} owned ports",
                              holdings.pools, holdings.heap_bytes, holdings.descriptors, holdings.threads,
                              holdings.busy_lcores, holdings.owned_ports);
}

}  // namespace rocerx::dpdk::test

/// Arguments that are not GoogleTest's go to the EAL.
int main(int argc, char** argv) {
    testing::InitGoogleTest(&argc, argv);
    if (testing::GTEST_FLAG(list_tests)) return RUN_ALL_TESTS();
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    std::vector<unsigned> cpus;
    for (unsigned cpu = 0; cpu < RTE_MAX_LCORE; ++cpu)
        if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
    const auto lcores = fmt::format("(0-{})@({})", rocerx::dpdk::test::worker_lcores, fmt::join(cpus, ","));
    const rocerx::Config config{
        .eal = {"--no-huge", "-m", "512", "--no-pci", "--no-shconf", "--no-telemetry", "--lcores", lcores}};
    const rocerx::Eal eal{config, argc, argv};
    // DPDK makes its table of ports for the first one and keeps it, which must not look like a leak.
    { const rocerx::dpdk::VirtualLink first; }
    return RUN_ALL_TESTS();
}
