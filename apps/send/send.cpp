// `rocerx send`: the FPGA stand-in.
#include <fmt/format.h>

#include <algorithm>
#include <rocerx/eal.hpp>
#include <rocerx/error.hpp>
#include <thread>

#include "capture/output_file.hpp"
#include "capture/writer.hpp"
#include "dpdk/transmitter.hpp"
#include "options.hpp"
#include "traffic_generator.hpp"
#include "vectors.hpp"

namespace rocerx::send {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr double file_gigabits_per_second = 100;
/// Fixed, so that the same options give the same capture.
constexpr Time capture_start = 1'000'000'000s;
/// A port that takes nothing for this long has lost its peer.
constexpr Time stall_limit = 10s;
constexpr Time port_catch_up = 100us;

std::vector<StreamConfig> chosen_streams(const Config& config, const std::vector<std::string>& names) {
    for (const auto& name : names)
        if (!std::ranges::count(config.streams, name, &StreamConfig::name))
            throw ConfigError{fmt::format("--stream: the pipeline has no stream '{}'", name)};
    std::vector<StreamConfig> streams = config.streams;
    std::erase_if(streams,
                  [&](const auto& stream) { return !names.empty() && !std::ranges::count(names, stream.name); });
    if (streams.empty()) throw ConfigError{"the pipeline has no stream to send"};
    return streams;
}

PortConfig port_of(const Config& config, const StreamConfig& stream) {
    const auto named = std::ranges::find(config.ports, stream.port, &PortConfig::name);
    return named != config.ports.end() ? *named : config.ports.empty() ? PortConfig{} : config.ports.front();
}

std::vector<Source> make_sources(const Config& config, const SendOptions& options) {
    std::vector<Source> sources;
    const auto streams = chosen_streams(config, options.streams);
    for (const auto& stream : streams) {
        if (port_of(config, stream).name != port_of(config, streams.front()).name)
            throw ConfigError{"the streams arrive on several ports; choose those of one port with --stream"};
        sources.emplace_back(Traffic{stream, options.traffic, port_of(config, stream), kernels::choose(config.kernel)},
                             options.source);
    }
    return sources;
}

capture::Existing existing(const SendOptions& options) {
    return options.overwrite ? capture::Existing::overwrite : capture::Existing::refuse;
}

/// Before any file is made, so that a refusal leaves nothing behind.
void check_outputs(const SendOptions& options) {
    std::error_code unknown;
    std::vector<std::filesystem::path> taken{std::filesystem::weakly_canonical(options.config, unknown)};
    for (const auto& file : {options.pcap, options.vectors, options.fault_log}) {
        if (file.empty() || std::filesystem::is_other(file, unknown)) continue;
        if (!options.overwrite && std::filesystem::exists(file, unknown))
            throw ConfigError{fmt::format("{} exists; choose another name, or pass --overwrite", file.string())};
        const auto full = std::filesystem::weakly_canonical(std::filesystem::absolute(file), unknown);
        if (std::ranges::count(taken, full)) throw ConfigError{fmt::format("{} is named twice", file.string())};
        taken.push_back(full);
    }
}

/// A file that the user may not have asked for.
class TextFile {
public:
    TextFile(const std::filesystem::path& path, const SendOptions& options) {
        if (!path.empty()) file_.emplace(path, existing(options));
    }

    template <class MakeText>
    void write(const MakeText& make_text) {
        if (!file_) return;
        const std::string text = make_text();
        file_->put(text.data(), text.size());
    }
    void flush() {
        if (file_) file_->flush();
    }

private:
    std::optional<capture::OutputFile> file_;
};

auto log_faults_to(TextFile& log) {
    return [&log](const Traffic& traffic, const Position& at, Fault fault) {
        log.write([&] {
            return fmt::format(
                R"({{"qpn": {}, "fault": "{}", "packet": {}, "psn": {}, "message": {}, "offset": {}, "size": {}}})"
                "\n",
                traffic.stream().qpn, fault_names[static_cast<std::size_t>(fault)], at.packet, traffic.psn(at).value(),
                at.message, at.offset, at.size);
        });
    };
}

/// On standard error, since the capture may go to standard output.
void print_summary(const Generator& generator, Time elapsed) {
    for (const Source& source : generator.sources()) {
        std::string line = fmt::format("{}: {} packets", source.traffic().stream().name, source.packets());
        const auto add = [&](std::string_view name, std::uint64_t count) {
            if (count) line += fmt::format(", {} {}", name, count);
        };
        for (std::size_t i = 0; i < fault_names.size(); ++i) add(fault_names[i], source.faults()[i]);
        add("cnps", source.cnps());
        if (const auto& requester = source.requester()) {
            const RequesterCounters& rc = requester->counters();
            add("acks", rc.acks), add("naks", rc.naks), add("rnr_naks", rc.rnr_naks);
            add("timeouts", rc.timeouts), add("retransmissions", rc.retransmissions);
        }
        fmt::print(stderr, "{}\n", line);
    }
    const Totals& totals = generator.totals();
    const double nanoseconds = std::max<double>(1, elapsed.count());
    fmt::print(stderr, "sent {} frames in {:.6f} s: {:.3f} Mpps, {:.3f} Gb/s on the wire\n", totals.frames,
               nanoseconds / 1e9, 1e3 * totals.frames / nanoseconds, 8.0 * totals.wire_bytes / nanoseconds);
}

void write_files(const Config& config, const SendOptions& options) {
    auto sources = make_sources(config, options);
    std::optional<capture::PcapWriter> pcap;
    if (!options.pcap.empty()) pcap.emplace(options.pcap, existing(options));
    TextFile vectors{options.vectors, options}, log{options.fault_log, options};
    vectors.write([&] { return vectors_preamble(options.bus_bytes); });
    Generator generator{std::move(sources),
                        {.gigabits_per_second = options.gigabits_per_second.value_or(file_gigabits_per_second),
                         .on_fault = log_faults_to(log)}};

    std::vector<std::uint8_t> room(wire::max_frame_size + 2 * kernels::slack);
    std::uint8_t* const frame = room.data() + kernels::slack;
    Time now{};
    while (!generator.done() && !app::stop_requested() && generator.wake() < options.duration) {
        now = std::max(now, generator.wake());
        for (const std::uint32_t size : generator.fill({&frame, 1}, now)) {
            if (pcap) pcap->write({frame, size}, capture_start + now);
            vectors.write([&] { return vectors_of({frame, size}, generator.totals().frames, options.bus_bytes); });
        }
    }
    if (pcap) pcap->flush();
    vectors.flush();
    log.flush();
    print_summary(generator, generator.link_free());
}

/// False if we were stopped first.
bool wait_for_link(const dpdk::Transmitter& port) {
    const auto start = Clock::now();
    for (bool told = false; !port.link_up(); std::this_thread::sleep_for(5ms)) {
        if (app::stop_requested()) return false;
        if (Clock::now() - start > 1s && !std::exchange(told, true))
            app::log_to_stderr(Severity::info, "waiting for the link");
    }
    return true;
}

/// Returns the time taken.
Time transmit(Generator& generator, dpdk::Transmitter& port, Time duration) {
    const auto start = Clock::now();
    for (Time port_was_free{};;) {
        const Time now = Clock::now() - start;
        for (const wire::Frame& frame : port.receive()) generator.receive(frame, now);
        const bool over = generator.done() || now >= duration || app::stop_requested();
        if (!port.flush()) {
            if (app::stop_requested() && now - port_was_free > 100ms) return now;
        } else if (over) {
            return now;
        } else if (const auto frames = port.reserve(); !frames.empty()) {
            const auto sizes = generator.fill(frames, now);
            port.send(sizes);
            port_was_free = now;
            if (sizes.empty() && generator.wake() - now > 200us) std::this_thread::sleep_for(50us);
            continue;
        }
        if (now - port_was_free > 100ms && !port.link_up()) throw Error{"the link went down"};
        if (now - port_was_free > stall_limit) throw Error{"the port takes no more frames; is its peer running?"};
        if (now - port_was_free > 1ms) std::this_thread::sleep_for(50us);  // the peer may need this CPU
    }
}

void send_to_port(Config config, SendOptions options, const std::vector<std::string>& eal_options) {
    dpdk::TransmitterOptions port_options{.device = options.device, .frame_size = 0, .log = app::log_to_stderr};
    bool unicast = false;
    for (const Source& source : make_sources(config, options)) {
        port_options.frame_size = std::max(port_options.frame_size, source.traffic().max_frame_size());
        unicast |= !source.traffic().route().destination_ip.is_multicast();
    }
    config.eal.clear();  // the receiver's
    const Eal eal{config, eal_options};
    dpdk::Transmitter port{port_options};
    // A switch would flood frames for a made-up address to all its ports. Virtual ports have local addresses.
    if (const bool physical = !(port.mac()[0] & 2); physical && unicast && !options.traffic.destination_mac)
        throw ConfigError{"a physical port needs --destination-mac: the receiver's, or the router's"};
    options.traffic.source_mac = options.traffic.source_mac.value_or(port.mac());

    TextFile log{options.fault_log, options};
    Generator generator{make_sources(config, options),
                        {.gigabits_per_second = options.gigabits_per_second.value_or(0),
                         .catch_up = port_catch_up,
                         .on_fault = log_faults_to(log)}};
    const Time elapsed = wait_for_link(port) ? transmit(generator, port, options.duration) : Time{};
    log.flush();
    print_summary(generator, elapsed);
}

}  // namespace
}  // namespace rocerx::send

int rocerx::app::run_send(const Arguments& arguments) {
    const auto options = send::parse_send_options(arguments);
    if (!options) return 0;
    const Config config = load_config(options->config);
    send::check_outputs(*options);
    catch_stop_signals();
    if (options->to_files())
        send::write_files(config, *options);
    else
        send::send_to_port(config, *options, arguments.eal);
    return 0;
}
