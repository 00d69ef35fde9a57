// `rocerx recv`: the library, a recorder and a status display, put together.
#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <rocerx/rocerx.hpp>

#include "commands.hpp"
#include "diagnose/host_checks.hpp"
#include "dpdk/eal_arguments.hpp"
#include "export/metrics.hpp"
#include "recv/console.hpp"
#include "recv/consumer.hpp"
#include "recv/files.hpp"
#include "recv/options.hpp"

namespace rocerx::app {
namespace recv {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto status_interval = 1s;
constexpr auto signal_interval = 10ms;

/// Faults at the end of a run. Each is told, and none keeps the later steps from saving what they can.
class Faults {
public:
    explicit Faults(Log log) : log_{std::move(log)} {}

    template <class Step>
    void attempt(const Step& step) {
        try {
            step();
        } catch (const std::exception& error) {
            if (last_ != error.what()) log_(Severity::error, error.what());
            last_ = error.what();
        }
    }
    int exit_status() const { return last_ ? 1 : 0; }

private:
    Log log_;
    std::optional<std::string> last_;
};

Config load(const Options& options) {
    if (options.config.empty()) return {.ports = {{.udp_port = options.udp_port}}};
    Config config = load_config(options.config);
    if (!options.kernel.empty()) config.kernel = options.kernel;
    return config;
}

void check_host(Config config, const Arguments& arguments, const Log& log) {
    config.eal = dpdk::eal_arguments(config, arguments.eal);
    diagnose::warn_about_host(config, log);
}

/// Shows the status until there is a reason to stop. Returns how long that took.
Clock::duration supervise(const Receiver& receiver, const Consumer& consumer, const Options& options,
                          Console& console) {
    const auto start = Clock::now();
    const auto end =
        options.duration ? start + std::chrono::ceil<Clock::duration>(*options.duration) : Clock::time_point::max();
    Sample before{.statistics = receiver.statistics()};
    auto status_due = start + status_interval;
    while (!stop_requested() && !consumer.wait_until(std::min({end, status_due, Clock::now() + signal_interval}))) {
        const auto now = Clock::now();
        if (now >= status_due) {
            Sample sample{now - start, receiver.statistics()};
            console.show(before, sample);
            before = std::move(sample);
            while (status_due <= now) status_due += status_interval;
        }
        if (now >= end) break;
    }
    return Clock::now() - start;
}

/// Buffers show most loss. Frames lost after the last buffer show only in the counters, unless RC had them sent again.
void refuse_loss(const Consumer& consumer, const Config& config, const Statistics& statistics) {
    if (const auto names = consumer.lossy_streams(); !names.empty())
        throw Error{fmt::format("--fail-on-loss: data is missing or damaged in {}", fmt::join(names, ", "))};
    const auto reliable = [](const StreamConfig& stream) { return stream.transport == Transport::rc; };
    if (consumer.has_enough() || std::ranges::all_of(config.streams, reliable)) return;
    std::uint64_t lost = 0;
    for (const Drop reason : {Drop::truncated, Drop::bad_icrc, Drop::wrong_length, Drop::no_buffer, Drop::handoff_full})
        lost += statistics.ledger[reason];
    for (const auto& port : statistics.ports) lost += port.imissed + port.ierrors + port.oversize + port.phy_discards;
    for (const auto& stream : statistics.streams) lost += stream.stuck_sequence;
    if (lost) throw Error{fmt::format("--fail-on-loss: {} frames were lost or damaged", lost)};
}

void print_summary(const Options& options, const Receiver& receiver, const Sample& last) {
    const bool stdout_taken = options.recorder.folder == "-" || options.report == "-";
    std::FILE* out = stdout_taken ? stderr : stdout;
    std::fputs((summary(last) + receiver.summary()).c_str(), out);
    std::fflush(out);
}

int receive(const Config& config, const Options& options, Console& console) {
    const Log& log = options.receiver.log;
    set_aside(options.receiver.capture.file, log);
    set_aside(options.receiver.replies, log);
    Receiver receiver{config, options.receiver};
    receiver.keep_thread_off_lcores();  // before any other thread is made

    std::optional<exports::MetricsServer> metrics;
    if (!options.metrics.empty()) {
        metrics.emplace(options.metrics, [&receiver] { return receiver.statistics(); });
        log(Severity::info, "metrics at " + metrics->url());
    }
    std::optional<exports::Recorder> recorder;
    if (!options.recorder.folder.empty()) recorder.emplace(config, options.recorder);
    if (recorder && options.recorder.folder_per_run) log(Severity::info, "recording to " + recorder->folder().string());

    Consumer consumer{receiver, recorder ? &*recorder : nullptr, options.recorder.count};
    const bool started = !stop_requested();
    if (started) receiver.start();
    if (started && options.receiver.pcap.empty())
        log(Severity::info, config.streams.empty() ? "listening" : "receiving");
    const auto elapsed = supervise(receiver, consumer, options, console);
    consumer.finish();
    console.clear();

    const Sample last{elapsed, receiver.statistics()};
    Faults faults{log};
    if (!options.quiet) print_summary(options, receiver, last);
    if (consumer.failure()) faults.attempt([&] { std::rethrow_exception(consumer.failure()); });
    if (recorder && started) faults.attempt([&] { recorder->finish(); });
    if (!options.report.empty()) faults.attempt([&] { write_report(options.report, last.statistics); });
    if (options.fail_on_loss) faults.attempt([&] { refuse_loss(consumer, config, last.statistics); });
    return faults.exit_status();
}

}  // namespace
}  // namespace recv

int run_recv(const Arguments& arguments) {
    catch_stop_signals();
    std::signal(SIGPIPE, SIG_IGN);  // a closed pipe and a file size limit are to be errors, with the data delivered
    std::signal(SIGXFSZ, SIG_IGN);
    auto options = recv::parse(arguments);
    if (!options) return 0;
    const Config config = recv::load(*options);
    recv::check_files(*options);
    recv::Console console{options->quiet};
    options->receiver.log = console.log();

    std::optional<Eal> eal;
    if (options->receiver.pcap.empty()) {
        recv::check_host(config, arguments, options->receiver.log);
        eal.emplace(config, arguments.eal);
    }
    if (!options->dry_run) return recv::receive(config, *options, console);
    fmt::print("{}", describe_plan(config, options->receiver));
    return 0;
}

}  // namespace rocerx::app
