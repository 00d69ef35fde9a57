#include "options.hpp"

#include <fmt/format.h>
#include <netinet/ether.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <rocerx/error.hpp>

namespace rocerx::send {
namespace {

constexpr double max_count = 1e15, max_seconds = 1e9;
constexpr std::uint64_t default_vector_messages = 16;

/// Decimal, with or without an exponent, or 0x hexadecimal. A leading zero does not mean octal.
double to_number(const std::string& option, const std::string& text, double least, double most, bool whole) {
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    if (text.empty() || *end || !(value >= least && value <= most) || (whole && value != std::floor(value)))
        throw ConfigError{
            fmt::format("{}: '{}' is not a {}number from {} to {}", option, text, whole ? "whole " : "", least, most)};
    return value;
}

std::size_t to_choice(const std::string& option, std::string_view text, std::span<const std::string_view> names) {
    const auto found = std::ranges::find(names, text);
    if (found == names.end())
        throw ConfigError{fmt::format("{}: '{}' is not one of {}", option, text, fmt::join(names, ", "))};
    return found - names.begin();
}

/// Adds options to one group of the help.
class Group {
public:
    using Take = std::function<void(const std::string&)>;

    Group(CLI::App& app, std::string title) : app_{app}, title_{std::move(title)} {}

    CLI::Option* add(const std::string& name, const std::string& type, const Take& take, const std::string& help) {
        return app_.add_option_function<std::string>(name, take, help)->type_name(type)->group(title_);
    }
    void list(const std::string& name, const std::string& type, const Take& take, const std::string& help) {
        const auto take_all = [take](const std::vector<std::string>& texts) { std::ranges::for_each(texts, take); };
        app_.add_option_function<std::vector<std::string>>(name, take_all, help)
            ->delimiter(',')
            ->type_name(type)
            ->group(title_);
    }
    void flag(const std::string& name, bool& to, const std::string& help) {
        app_.add_flag(name, to, help)->group(title_);
    }
    CLI::Option* file(const std::string& name, std::filesystem::path& to, const std::string& help) {
        const auto take = [&to, name](const std::string& text) {
            if (text.empty()) throw ConfigError{fmt::format("{}: the file name is empty", name)};
            to = text;
        };
        return add(name, "FILE", take, help);
    }
    template <class T>
    CLI::Option* whole(const std::string& name, T& to, double least, double most, const std::string& help) {
        const auto take = [=, &to](const std::string& text) {
            to = std::uint64_t(to_number(name, text, least, most, true));
        };
        return add(name, "N", take, help);
    }
    template <class T>
    void real(const std::string& name, T& to, double least, double most, const std::string& help) {
        const auto take = [=, &to](const std::string& text) { to = to_number(name, text, least, most, false); };
        add(name, "X", take, help);
    }
    /// `unit` is in seconds.
    template <class T>
    CLI::Option* time(const std::string& name, T& to, double unit, double least, const std::string& help) {
        const auto take = [=, &to](const std::string& text) {
            to = Time{std::llround(to_number(name, text, least, max_seconds, false) * unit * 1e9)};
        };
        return add(name, "X", take, help);
    }
    /// `names` are in the order of the enumerators.
    template <class Enum, class T>
    void choice(const std::string& name, T& to, const std::vector<std::string_view>& names, const std::string& help) {
        const auto take = [=, &to](const std::string& text) { to = static_cast<Enum>(to_choice(name, text, names)); };
        add(name, fmt::format("{}", fmt::join(names, "|")), take, help);
    }
    void ip(const std::string& name, std::optional<IpAddress>& to, const std::string& help) {
        const auto take = [=, &to](const std::string& text) {
            to = IpAddress::parse(text);
            if (!to) throw ConfigError{fmt::format("{}: '{}' is not an IP address", name, text)};
        };
        add(name, "IP", take, help);
    }
    void mac(const std::string& name, std::optional<MacAddress>& to, const std::string& help) {
        const auto take = [=, &to](const std::string& text) {
            ether_addr address{};
            if (text.size() > 17 || !ether_aton_r(text.c_str(), &address))
                throw ConfigError{fmt::format("{}: '{}' is not a MAC address like 02:00:00:00:00:02", name, text)};
            to = std::to_array(address.ether_addr_octet);
        };
        add(name, "MAC", take, help);
    }

private:
    CLI::App& app_;
    std::string title_;
};

void add_amounts(Group group, SendOptions& to) {
    group.file("-c,--config", to.config, "The receiver's pipeline; its `eal` and `device` are not used")->required();
    group.list(
        "--stream", "NAME", [&](const std::string& name) { to.streams.push_back(name); }, "Only these streams");
    auto* acquisitions =
        group.whole("--acquisitions", to.source.acquisitions, 0, max_count, "Buffers to fill; 0: no end (1)");
    group.whole("--messages", to.source.messages, 1, max_count, "Messages, instead")->excludes(acquisitions);
    group.whole("--skip", to.source.skip, 0, max_count, "Leave out the first N messages, as a late receiver would");
    group.time("--duration", to.duration, 1, 1e-9, "Stop after this many seconds");
    group.real("--rate", to.gigabits_per_second, 1e-6, 1e4, "Gb/s on the wire (a port: no limit; a file: 100)");
    group.time("--pause-ms", to.source.pause, 1e-3, 0, "Between acquisitions (twice acquisition_gap_ms)");
}

void add_outputs(Group group, SendOptions& to) {
    group.add(
        "--device", "NAME", [&](const std::string& name) { to.device = name; }, "The port, if the EAL has several");
    group.file("--pcap", to.pcap, "Write a capture instead of using a port");
    group.file("--vectors", to.vectors, "Write AXI-Stream beats for $readmemh instead (16 messages by default)");
    group.whole("--bus-bytes", to.bus_bytes, 1, 256, "The width of a beat (8)");
    group.flag("--overwrite", to.overwrite, "Replace files that exist");
}

void add_messages(Group group, TrafficOptions& to) {
    const auto add_size = [&](const std::string& text) {
        to.sizes.push_back(std::uint32_t(to_number("--size", text, 0, 0x1p31, true)));
    };
    const std::vector<std::string_view> numberings{"count", "restart", "constant"};
    group.list("--size", "N", add_size, "Message sizes, in rotation (message_size; packed: 920; WRITE: path_mtu)");
    group.choice<Immediates>("--immediate", to.immediates, {"none", "every", "last"},
                             "Which messages of an acquisition carry one (what the stream needs)");
    group.choice<Numbering>("--psn", to.psn, numberings, "What the PSN does from one acquisition to the next (count)");
    group.choice<Numbering>("--counter", to.counter, numberings, "The same for the immediate or payload counter");
    group.whole("--first-psn", to.first_psn, 0, wire::Psn::mask, "(first_psn, or 0)");
    group.flag("--unpadded", to.unpadded, "Do not pad payloads to 4 bytes, like some FPGA cores");
}

void add_addresses(Group group, TrafficOptions& to) {
    group.flag("--ipv6", to.ipv6, "Use IPv6 where the pipeline allows either");
    group.ip("--source-ip", to.source_ip, "(source_ip, 192.0.2.1 or 2001:db8::1)");
    group.ip("--destination-ip", to.destination_ip, "(the stream's group, the port's ip, 192.0.2.2 or 2001:db8::2)");
    group.mac("--source-mac", to.source_mac, "(the port's own, or 02:00:00:00:00:01)");
    group.mac("--destination-mac", to.destination_mac, "Needed on a physical port (02:00:00:00:00:02)");
    group.whole("--vlan", to.vlan, 0, 4094, "0: untagged (the stream's)");
    group.whole("--dscp", to.dscp, 0, 63, "(0)");
}

void add_faults(Group group, SendOptions& to) {
    constexpr const char* effects[] = {"is lost", "comes late", "comes twice", "has a bit flipped", "is ECN-marked"};
    FaultOptions& faults = to.source.faults;
    for (std::size_t i = 0; i < fault_names.size(); ++i)
        group.real(fmt::format("--{}", fault_names[i]), faults.probability[i], 0, 1,
                   fmt::format("The probability that a packet {}", effects[i]));
    const auto add_scripted = [&](const std::string& text) {
        const std::size_t at = text.find('@');
        if (at == text.npos) throw ConfigError{fmt::format("--fault: '{}' is not like loss@17", text)};
        const auto fault = static_cast<Fault>(to_choice("--fault", text.substr(0, at), fault_names));
        if (!faults.scripted.emplace(to_number("--fault", text.substr(at + 1), 0, max_count, true), fault).second)
            throw ConfigError{fmt::format("--fault: '{}' names a packet that already has a fault", text)};
    };
    group.list("--fault", "KIND@N", add_scripted, "That fault for the Nth packet of each stream, from 0");
    group.whole("--distance", faults.distance, 1, 1e6, "The most packets by which one is late (8)");
    group.whole("--seed", faults.seed, 0, max_count, "The same seed gives the same faults (1)");
    group.file("--fault-log", to.fault_log, "Write a line of JSON for each fault");
}

void add_retries(Group group, RetryOptions& to) {
    group.whole("--window", to.window, Traffic::ack_interval, 1 << 22, "Unacknowledged packets (512)");
    group.time("--ack-timeout-ms", to.timeout, 1e-3, 1e-3, "(250)");
    group.whole("--retries", to.retries, 0, 1e9, "Timeouts in a row before giving up (7)");
}

bool marks_ecn(const FaultOptions& faults) {
    return faults.probability.of(Fault::ecn) > 0 ||
           std::ranges::any_of(faults.scripted, [](const auto& entry) { return entry.second == Fault::ecn; });
}

}  // namespace

std::optional<SendOptions> parse_send_options(const app::Arguments& arguments) {
    SendOptions options;
    CLI::App app{
        "Sends the streams of a pipeline as an FPGA would, to a DPDK port or a file. Defaults are in brackets.",
        "rocerx send [EAL options --]"};
    add_amounts({app, "What to send"}, options);
    add_outputs({app, "Where to"}, options);
    add_messages({app, "Messages"}, options.traffic);
    add_addresses({app, "Addresses"}, options.traffic);
    add_faults({app, "Faults"}, options);
    add_retries({app, "RC"}, options.source.retry);
    if (!app::parse_options(app, arguments)) return std::nullopt;

    const bool to_port = !arguments.eal.empty();
    if (to_port == options.to_files())
        throw ConfigError{"give either EAL options for a port, ahead of `--`, or --pcap or --vectors for a file"};
    if (!app.count("--acquisitions") && !options.source.messages) {
        if (app.count("--duration"))
            options.source.acquisitions = 0;
        else if (!options.vectors.empty())
            options.source.messages = options.source.skip + default_vector_messages;
    }
    options.source.imagine_replies = !to_port;
    options.traffic.ecn_capable = marks_ecn(options.source.faults);
    return options;
}

std::optional<DemoOptions> parse_demo_options(const app::Arguments& arguments) {
    DemoOptions options;
    CLI::App app{"Sends the reference workload with faults through a virtual DPDK port, and verifies every byte.",
                 "rocerx demo"};
    Group group{app, "Options"};
    auto* acquisitions = group.whole("--acquisitions", options.acquisitions, 1, 1e9, "Of 304128 packets each (10)");
    group.whole("--packets", options.packets, 1, max_count, "Instead, rounded up to whole acquisitions; 1e10 to soak")
        ->excludes(acquisitions);
    group.real("--fault-rate", options.fault_rate, 0, 0.01, "The probability of each of five kinds of fault (2e-6)");
    group.whole("--seed", options.seed, 0, max_count, "The same seed gives the same faults (1)");
    group.flag("--no-icrc", options.no_icrc, "Let corrupted packets in, to see the verification fail");
    if (!app::parse_options(app, arguments)) return std::nullopt;
    return options;
}

}  // namespace rocerx::send
