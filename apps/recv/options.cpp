#include "recv/options.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <rocerx/error.hpp>

namespace rocerx::app::recv {
namespace {

constexpr double longest_duration = 1e9;  // seconds; keeps the clock's arithmetic from overflowing

constexpr auto footer = R"(EAL options (-l, -a, --vdev, --no-huge, ...) go before a `--` and override the file's `eal`.

Examples:
  rocerx recv -l 0-1 -a 0000:3b:00.0 -- --config radar.yaml --output run1
  rocerx recv --config radar.yaml --pcap bench.pcapng --report report.json
  rocerx recv -l 0-1 -a 0000:3b:00.0 -- --udp-port any --duration 5)";

const CLI::Validator not_empty{[](const std::string& text) { return text.empty() ? "the value is empty" : ""; }, ""};

// CLI11 would wrap "-1" round to the largest number.
const CLI::Validator above_zero{
    [](const std::string& text) { return std::strtod(text.c_str(), nullptr) > 0 ? "" : "must be a number above 0"; },
    ""};

// Through a string, since CLI11 reads a path only up to its first space.
CLI::Option* add_path(CLI::App& app, const std::string& name, std::filesystem::path& path, const std::string& help) {
    const auto store = [&path](const std::string& text) { path = text; };
    return app.add_option_function<std::string>(name, store, help)->type_name("FILE")->check(not_empty);
}

CLI::Option* add_size(CLI::App& app, const std::string& name, std::uint64_t& bytes, const std::string& help) {
    const auto with_unit = CLI::AsSizeValue{true}.description("");
    return app.add_option(name, bytes, help)->transform(with_unit)->transform(above_zero)->type_name("SIZE");
}

void add_input(CLI::App& app, Options& options) {
    app.option_defaults()->group("Input");
    auto* config = add_path(app, "-c,--config", options.config, "The pipeline; without one, only listen and sum up");
    auto* pcap = add_path(app, "--pcap", options.receiver.pcap, "Replay a capture (-: standard input); needs no EAL");
    app.add_option("--kernel", options.kernel, "Force an ICRC and copy kernel, whatever the pipeline says")
        ->type_name("NAME")
        ->needs(config);
    const auto store_port = [&options](const std::string& text) {
        options.udp_port = text == "any" ? 0 : std::stoi(text);
    };
    const CLI::Validator port{
        [](const std::string& text) {
            const bool digits = !text.empty() && text.size() <= 5 && std::ranges::all_of(text, ::isdigit);
            return text == "any" || (digits && std::stoi(text) <= 0xffff) ? "" : "give a number up to 65535, or `any`";
        },
        ""};
    app.add_option_function<std::string>("--udp-port", store_port, "Where to listen without --config (default 4791)")
        ->type_name("PORT|any")
        ->check(port)
        ->excludes(config);
    app.add_flag("--dry-run", options.dry_run, "Print ports, queues, rules, lcores and memory, and exit")
        ->excludes(pcap);
}

void add_ending(CLI::App& app, Options& options) {
    app.option_defaults()->group("Ending");
    const auto store = [&options](double seconds) {
        options.duration = std::chrono::duration<double>{std::min(seconds, longest_duration)};
    };
    app.add_option_function<double>("--duration", store, "Stop this long after the first poll")
        ->type_name("SECONDS")
        ->check(above_zero);
    app.add_option("--count", options.recorder.count, "Stop after N buffers of every stream")
        ->type_name("N")
        ->check(above_zero)
        ->needs("--config");
    app.add_flag("--fail-on-loss", options.fail_on_loss, "Exit with 1 if any data was lost")->needs("--config");
}

void add_recording(CLI::App& app, exports::RecorderOptions& recorder) {
    app.option_defaults()->group("Recording");
    auto* output = add_path(app, "-o,--output", recorder.folder,
                            "Write NAME.bin and NAME.jsonl here (-: bytes to standard output)");
    output->type_name("DIR")->needs("--config");
    app.add_flag("--folder-per-run", recorder.folder_per_run,
                 "Record into a new folder below DIR, named after the time")
        ->needs(output);
    add_size(app, "--rotate", recorder.rotate_bytes, "Start new files at this size, such as 4GiB")->needs(output);
}

void add_watching(CLI::App& app, Options& options) {
    app.option_defaults()->group("Watching");
    add_path(app, "--report", options.report, "Write the final counters as JSON (-: standard output)");
    app.add_option("--metrics", options.metrics, "Serve Prometheus metrics, on loopback unless an address is given")
        ->type_name("[IP:]PORT")
        ->check(not_empty);
    CaptureOptions& capture = options.receiver.capture;
    auto* file =
        add_path(app, "--capture", capture.file, "Write dropped frames to a pcapng file, each with its reason");
    app.add_flag("--capture-all", capture.all_frames, "Capture the other frames too")->needs(file);
    add_size(app, "--capture-limit", capture.max_bytes, "The capture's largest size (default 256MiB)")->needs(file);
    add_path(app, "--replies", options.receiver.replies,
             "With --pcap: write the ACKs, NAKs, CNPs and ARP replies to a pcap file")
        ->needs("--pcap");
    app.add_flag("-q,--quiet", options.quiet, "Print only warnings and errors");
}

void refuse_stray_eal_options(const Arguments& arguments) {
    for (const char* option : {"-l", "-a", "-m", "--lcores", "--allow", "--vdev", "--no-huge", "--no-pci"})
        if (std::ranges::find(arguments.own, option) != arguments.own.end())
            throw ConfigError{std::string{option} +
                              " is an EAL option; put those before a `--`, and recv's own after it"};
}

}  // namespace

std::optional<Options> parse(const Arguments& arguments) {
    CLI::App app{"Receives the streams of a pipeline from DPDK ports or from a capture.",
                 "rocerx recv [EAL options --]"};
    app.footer(footer);
    Options options;
    add_input(app, options);
    add_ending(app, options);
    add_recording(app, options.recorder);
    add_watching(app, options);
    refuse_stray_eal_options(arguments);
    if (!parse_options(app, arguments)) return std::nullopt;
    if (options.report == "-" && options.recorder.folder == "-")
        throw ConfigError{"--output and --report cannot both go to the standard output"};
    return options;
}

}  // namespace rocerx::app::recv
