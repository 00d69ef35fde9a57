// rocerx inspect: the receiver's own checks over a capture.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <rocerx/error.hpp>

#include "capture/reader.hpp"
#include "commands.hpp"
#include "config/emit.hpp"
#include "config/load.hpp"
#include "diagnose/field_view.hpp"
#include "diagnose/infer_config.hpp"
#include "diagnose/survey.hpp"
#include "inspect/dry_run.hpp"
#include "inspect/json_lines.hpp"

namespace rocerx::app {
namespace {

using diagnose::counted;

struct Options {
    std::string capture, config;
    bool json = false, emit_config = false;
    std::uint64_t frame = 0;
    std::uint16_t udp_port = roce_udp_port;
};

std::optional<Options> read_options(const Arguments& arguments) {
    Options options;
    CLI::App app{"Runs the receiver's checks over a capture, and says what is wrong.", "rocerx inspect"};
    app.add_option("CAPTURE", options.capture, "a pcap or pcapng file or a hex dump; - is the standard input")
        ->required();
    auto* config =
        app.add_option("--config", options.config, "check against this pipeline's streams too")->type_name("FILE");
    auto* json = app.add_flag("--json", options.json, "print a line of JSON for each frame");
    auto* emit = app.add_flag("--emit-config", options.emit_config, "print a pipeline that receives this traffic");
    emit->excludes(config, json);
    app.add_option("--frame", options.frame, "show this frame, counted from 1, field by field")
        ->type_name("N")
        ->check(CLI::Range(1L, LONG_MAX).description(""))
        ->excludes(json, emit);
    app.add_option("--udp-port", options.udp_port, "take RoCE on this port instead of 4791")
        ->transform(CLI::Transformer{std::map<std::string, std::string>{{"any", "0"}}}.description(""))
        ->type_name("PORT|any")
        ->excludes(config, emit);
    if (!parse_options(app, arguments)) return std::nullopt;
    if (config->count() && options.config.empty()) throw ConfigError{"--config needs a file's name"};
    return options;
}

/// Runs one capture through the checks.
class Inspection {
public:
    Inspection(const Options& options, const Config& config)
        : options_{options},
          judge_{config, [this](auto& facts, auto fault) { record(facts, fault); }},
          run_{config, judge_} {
        if (options.json) json_.emplace(config);
    }

    /// A damaged capture is reported as far as it goes, and then the damage is thrown.
    void run() {
        capture::Reader reader{options_.capture};
        std::exception_ptr damage;
        while (!is_done()) {
            std::span<const wire::Frame> burst;
            try {
                burst = reader.next();
            } catch (const Error&) {
                damage = std::current_exception();
            }
            if (burst.empty()) break;
            take(burst);
        }
        const Statistics statistics = run_.finish();
        judge_.rethrow();
        for (const std::string& warning : reader.warnings()) log_to_stderr(Severity::warning, warning);
        if (!damage || (frames_ > 0 && !options_.frame && !options_.emit_config)) report(statistics);
        if (damage) std::rethrow_exception(damage);
    }

private:
    bool is_done() const { return options_.frame && !verdict_.empty(); }
    std::uint64_t shown_frame() const { return std::max<std::uint64_t>(options_.frame, 1); }

    void take(std::span<const wire::Frame> burst) {
        for (const wire::Frame& frame : burst) {
            if (frame.number == shown_frame()) fields_ = diagnose::field_view(frame);
            const auto packet = diagnose::read_headers(frame);
            if (packet) judge_.learn(*packet);
            if (packet && !json_) survey_.add(frame, *packet);
        }
        frames_ += burst.size();
        if (options_.emit_config) return;
        for (const wire::Frame& frame : burst) run_.play(frame);
        judge_.rethrow();
    }

    void record(const FrameFacts& facts, const diagnose::Fault* fault) {
        if (json_) return json_->put(facts, fault);
        ++(fault ? ledger_[fault->reason] : facts.control ? ledger_.control : ledger_.accepted);
        if (fault) survey_.add(*fault, facts.number);
        if (facts.number != shown_frame()) return;
        verdict_ = fault           ? fmt::format("{}\n  {}", fault->title(), fault->words())
                   : facts.control ? "ok (control)"
                                   : "ok";
    }

    void report(const Statistics& statistics) const {
        if (options_.emit_config) return print_config();
        if (options_.frame > frames_)
            throw ConfigError{fmt::format("there is no frame {}: the capture has {}", options_.frame, frames_)};
        if (options_.frame) return print(fmt::format("Frame {}: {}\n\n{}", options_.frame, verdict_, fields_));
        if (json_) return;
        print(fmt::format("{}: {} ok, {} control, {} dropped\n\n", counted(frames_, "frame"), ledger_.accepted,
                          ledger_.control, ledger_.total_dropped()));
        print(survey_.to_text());
        if (!statistics.streams.empty()) print("\nStreams\n");
        for (const auto& stream : statistics.streams)
            print(fmt::format("  {}: {}, {} in {}, {} missing, {} lost, {}\n", stream.name,
                              counted(stream.messages, "message"), counted(stream.bytes, "byte"),
                              counted(stream.buffers, "buffer"), stream.missing, counted(stream.lost_packets, "packet"),
                              counted(stream.restarts, "restart")));
        if (frames_ == 1) print("\nFields\n" + fields_);
    }

    void print_config() const {
        const auto [config, notes] = diagnose::infer_config(survey_.flows());
        if (config.streams.empty())
            throw Error{options_.capture + " holds no SEND or WRITE to receive; inspect it without --emit-config"};
        print("# A pipeline for the traffic of a capture, from `rocerx inspect --emit-config`.\n");
        for (const std::string& note : notes) print("# " + note + "\n");
        print(to_yaml(config));
        try {
            validate(config);
        } catch (const ConfigError& error) {
            log_to_stderr(Severity::warning, fmt::format("this host would refuse that pipeline: {}", error.what()));
        }
    }

    const Options& options_;
    std::optional<JsonLines> json_;
    Judge judge_;
    DryRun run_;
    diagnose::Survey survey_;
    Ledger ledger_;
    std::uint64_t frames_ = 0;
    std::string fields_, verdict_;  ///< of the shown frame
};

}  // namespace

int run_inspect(const Arguments& arguments) {
    const auto options = read_options(arguments);
    if (!options) return 0;
    const Config config = options->config.empty() ? Config{.ports = {{.udp_port = options->udp_port}}}
                                                  : config::load_unsized(options->config);
    Inspection{*options, config}.run();
    if (std::fflush(stdout) != 0) throw Error{fmt::format("cannot write the output: {}", std::strerror(errno))};
    return 0;
}

}  // namespace rocerx::app
