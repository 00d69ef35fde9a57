// `rocerx demo`: the reference workload through a virtual port, with every byte verified. A long one is the soak test.
#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <future>
#include <rocerx/rocerx.hpp>
#include <thread>

#include "demo_verifier.hpp"
#include "dpdk/transmitter.hpp"
#include "options.hpp"
#include "traffic_generator.hpp"

namespace rocerx::send {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::uint64_t slots = 304128, slot_size = 920;
/// One that waits for late packets, one that fills and one being verified.
constexpr std::uint32_t buffers = 3;
constexpr std::uint32_t first_psn = wire::Psn::mask + 1 - 500'000;  // so that even a short run wraps
constexpr std::size_t burst = 32;
constexpr std::uint64_t listed_acquisitions = 10;
constexpr double megabyte = 1e6, allowed_growth = 16 * megabyte;

Config reference_pipeline(const DemoOptions& options) {
    return {.streams = {{.name = "radar",
                         .qpn = 2,
                         .qkey = 0x11111111,
                         .message_size = slot_size,
                         .messages_per_buffer = slots,
                         .buffers = buffers,
                         .first_psn = first_psn,
                         .timeout = 1h,  // a busy machine is not a silent sender
                         .icrc = options.no_icrc ? IcrcPolicy::off : IcrcPolicy::drop}}};
}

/// The EAL pins its caller to one CPU, which the verifying thread would inherit.
std::unique_ptr<Eal> start_unpinned_eal(const Config& config) {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    auto eal = std::make_unique<Eal>(
        config, std::vector<std::string>{"--no-huge", "--no-pci", "--no-shconf", "--no-telemetry", "--log-level=error",
                                         fmt::format("--lcores=0@{}", sched_getcpu())});
    sched_setaffinity(0, sizeof cpus, &cpus);
    return eal;
}

double resident_bytes() {
    double total = 0, resident = 0;
    std::ifstream{"/proc/self/statm"} >> total >> resident;
    return resident * double(sysconf(_SC_PAGESIZE));
}

void print_acquisition(const Buffer& buffer) {
    constexpr std::size_t shown = 4;
    const auto missing = buffer.missing();
    std::vector<std::string> holes;
    for (const Hole& hole : missing.first(std::min(missing.size(), shown)))
        holes.push_back(fmt::format("{}{} ({})", hole.first,
                                    hole.count > 1 ? fmt::format("-{}", hole.first + hole.count - 1) : "",
                                    name(hole.cause)));
    if (missing.size() > shown) holes.push_back(fmt::format("and {} more", missing.size() - shown));
    fmt::print("acquisition {}: {} bytes verified, {}{}\n", buffer.info().sequence, buffer.bytes().size(),
               holes.empty() ? "no hole" : "zeroed slots: ", fmt::join(holes, ", "));
}

/// The application's side: takes buffers through the public API and verifies them.
class Consumer {
public:
    Consumer(const Stream& stream, const FaultOptions& faults)
        : thread_{std::async(std::launch::async, [this, stream, faults] { consume(stream, faults); })} {}

    /// Buffers that are verified and back in the pool.
    std::uint64_t verified() const noexcept { return verified_; }
    bool has_ended() const { return thread_.wait_for(0s) == std::future_status::ready; }
    /// Call it once the receiver has stopped. Throws the first mismatch; else returns the memory in use at the start.
    double finish() {
        thread_.get();
        return first_resident_;
    }

private:
    void consume(const Stream& stream, const FaultOptions& faults) {
        Verifier verifier{stream.config(), faults};
        auto last_line = Clock::now();
        for (auto buffer = stream.next(); buffer; buffer = stream.next()) {
            verifier.check(*buffer);
            if (verified_ == 0) first_resident_ = resident_bytes();
            if (verified_ < listed_acquisitions || Clock::now() - last_line > 10s) {
                print_acquisition(*buffer);
                std::fflush(stdout);
                last_line = Clock::now();
            }
            buffer.reset();
            ++verified_;
        }
    }

    std::atomic<std::uint64_t> verified_ = 0;
    double first_resident_ = 0;
    std::future<void> thread_;
};

/// Sends a burst and receives it, in turn, until all is sent or the run is cut short. Returns the time spent receiving.
Seconds pump(Generator& generator, dpdk::Transmitter& port, Receiver& receiver, const Consumer& consumer) {
    Clock::duration receiving{};
    auto last_burst = Clock::now();
    while (!generator.done() && !app::stop_requested()) {
        // UD has no flow control, so wait here for the buffer that this burst may need.
        const bool has_buffer = (generator.sources()[0].fresh() + burst) / slots < consumer.verified() + buffers;
        if (const auto frames = has_buffer ? port.reserve() : std::span<std::uint8_t* const>{}; !frames.empty()) {
            port.send(generator.fill(frames.first(burst), {}));
            const auto sent = Clock::now();
            receiver.poll();
            last_burst = Clock::now();
            receiving += last_burst - sent;
        } else if (receiver.poll() == 0) {
            if (consumer.has_ended() || Clock::now() - last_burst > 60s) break;
            std::this_thread::sleep_for(50us);
        }
    }
    while (receiver.poll() > 0 || !port.flush()) continue;
    return receiving;
}

void expect(std::string_view what, std::uint64_t seen, std::uint64_t expected) {
    if (seen != expected) throw Error{fmt::format("mismatch: {} is {}, and should be {}", what, seen, expected)};
}

void check_ledger(const Statistics& statistics, const Generator& generator) {
    const Ledger& ledger = statistics.ledger;
    const Source& source = generator.sources()[0];
    const auto& faults = source.faults();
    const std::uint64_t missing = faults.of(Fault::loss) + faults.of(Fault::corrupt);
    expect("frames", ledger.frames, generator.totals().frames);
    expect("accepted + control + dropped", ledger.accepted + ledger.control + ledger.total_dropped(), ledger.frames);
    expect("accepted", ledger.accepted, source.packets() - missing);
    expect("bad_icrc", ledger[Drop::bad_icrc], faults.of(Fault::corrupt));
    expect("duplicate + late", ledger[Drop::duplicate] + ledger[Drop::late], faults.of(Fault::duplicate));
    expect("missing", statistics.streams[0].missing, missing);
    expect("bytes", statistics.streams[0].bytes, ledger.accepted * slot_size);
    expect("ecn_marked", statistics.streams[0].ecn_marked, faults.of(Fault::ecn));
}

void print_ledger(const Statistics& statistics, const Source& source) {
    const auto& faults = source.faults();
    const Ledger& ledger = statistics.ledger;
    fmt::print("\nsent      {} packets: {} lost, {} reordered, {} duplicated, {} corrupted, {} ECN-marked\n",
               source.packets(), faults.of(Fault::loss), faults.of(Fault::reorder), faults.of(Fault::duplicate),
               faults.of(Fault::corrupt), faults.of(Fault::ecn));
    fmt::print("ledger    {} frames = {} accepted + {} control", ledger.frames, ledger.accepted, ledger.control);
    for (std::size_t i = 0; i < drop_info.size(); ++i)
        if (ledger.dropped[i]) fmt::print(" + {} {}", ledger.dropped[i], drop_info[i].name);
    fmt::print("\nstream    buffers {}, missing slots {}, ECN marks {}, PSN wraps {}\n", statistics.streams[0].buffers,
               statistics.streams[0].missing, statistics.streams[0].ecn_marked,
               (first_psn + source.packets() - 1) / (wire::Psn::mask + 1));
}

void print_rate(std::string_view label, const Totals& totals, Seconds time, std::string_view meaning) {
    fmt::print("{:<10}{:5.1f} Mpps = {:3.0f} Gb/s: {}\n", label, double(totals.frames) / time.count() / 1e6,
               8 * double(totals.wire_bytes) / time.count() / 1e9, meaning);
}

void run(const DemoOptions& options) {
    SourceOptions plan{.acquisitions = options.packets ? (*options.packets + slots - 1) / slots : options.acquisitions,
                       .faults = {.seed = options.seed}};
    plan.faults.probability.fill(options.fault_rate);
    Config config = reference_pipeline(options);
    fmt::print("Sending {} x {} UD SENDs of {} bytes, with faults, through a virtual DPDK port.\n\n", plan.acquisitions,
               slots, slot_size);
    std::fflush(stdout);
    Generator generator{{Source{Traffic{config.streams[0], {.ecn_capable = true}}, plan}}};

    const auto eal = start_unpinned_eal(config);
    const dpdk::VirtualLink link;
    dpdk::Transmitter port{
        {.device = link.sender_device(), .frame_size = generator.sources()[0].traffic().max_frame_size()}};
    config.ports = {{.name = "link", .device = link.receiver_device()}};
    Receiver receiver{config, {.polled = true}};
    receiver.start();

    const auto start = Clock::now();
    Consumer consumer{receiver.stream("radar"), plan.faults};
    const Seconds receiving = pump(generator, port, receiver, consumer);
    const double last_resident = resident_bytes();
    receiver.stop();
    if (!generator.done() && app::stop_requested())
        throw Error{fmt::format("interrupted after {} acquisitions", consumer.verified())};
    const double first_resident = consumer.finish();
    const Seconds elapsed = Clock::now() - start;

    print_ledger(receiver.statistics(), generator.sources()[0]);
    fmt::print("memory    {:.0f} MB after the first buffer and {:.0f} MB at the end; {} mbufs still in use\n",
               first_resident / megabyte, last_resident / megabyte, port.mbufs_in_use());
    expect("the number of verified buffers", consumer.verified(), plan.acquisitions);
    check_ledger(receiver.statistics(), generator);
    expect("the number of mbufs in use", port.mbufs_in_use(), 0);
    if (last_resident > first_resident + allowed_growth) throw Error{"memory grew during the run"};

    print_rate("receiver", generator.totals(), receiving, "its time alone, on one core, with every ICRC checked");
    print_rate("overall", generator.totals(), elapsed, "also making the frames on that core, and verifying on another");
    fmt::print(
        "\nOK: every byte, hole and counter is as sent.\n"
        "No NIC took part, so frames reached the receiver in cache. 100 Gb/s Ethernet carries 12.4 Mpps.\n");
}

}  // namespace
}  // namespace rocerx::send

int rocerx::app::run_demo(const Arguments& arguments) {
    const auto options = send::parse_demo_options(arguments);
    if (!options) return 0;
    catch_stop_signals();
    send::run(*options);
    return 0;
}
