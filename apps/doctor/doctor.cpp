// rocerx doctor: checks the host against a pipeline, and changes nothing.
#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "commands.hpp"
#include "config/load.hpp"
#include "diagnose/headers.hpp"
#include "doctor/probes.hpp"
#include "dpdk/sizing.hpp"

namespace rocerx::app {
namespace {

using diagnose::HostFinding;
using diagnose::HostFindings;

diagnose::DpdkNeeds needs_of(const Config& config) {
    diagnose::DpdkNeeds needs{dpdk::eal_megabytes(config) << 20};
    for (std::size_t port = 0; port < dpdk::ports_of(config).size(); ++port)
        needs.mtus.push_back(dpdk::needed_mtu(config, port));
    return needs;
}

/// Puts what libibverbs says of a card in the place of what sysfs suggests.
void prefer_verbs(HostFindings& findings, const diagnose::Card& card, const Config& config) {
    const auto answer = ask_verbs(card, config);
    if (!answer) return;
    for (HostFinding& finding : findings) {
        if (finding.check != answer->check || finding.card != card.address) continue;
        finding = *answer;
        finding.card = card.address;
    }
}

void print_finding(const HostFinding& finding) {
    constexpr std::string_view marks[] = {"ok", "warning", "error"};
    fmt::print("{:<8} {:<13} {}\n", marks[static_cast<int>(finding.severity)], finding.check, finding.words());
    if (!finding.fix.empty()) fmt::print("{:<22} $ {}\n", "", finding.fix);
}

}  // namespace

int run_doctor(const Arguments& arguments) {
    std::string file, root = "/";
    bool strict = false;
    CLI::App app{"Checks this host against a pipeline, and prints the command that mends each finding.",
                 "rocerx doctor"};
    const auto* given =
        app.add_option("--config", file, "the pipeline; without it, only what any pipeline needs is checked")
            ->type_name("FILE");
    app.add_flag("--strict", strict, "exit with 1 if there is anything to mend");
    app.add_option("--root", root, "read proc/ and sys/ from this folder, such as a copy of another host's")
        ->check(CLI::Validator{CLI::ExistingDirectory}.description(""))
        ->type_name("DIR");
    if (!parse_options(app, arguments)) return 0;

    const bool this_host = root == "/";
    const Config config = !given->count() ? Config{} : this_host ? load_config(file) : config::load_unsized(file);
    HostFindings findings = diagnose::check_host(config, needs_of(config), root);
    const auto cards = diagnose::find_cards(config, root);
    double fastest_link = 0;
    for (const diagnose::Card& card : cards) {
        if (this_host) prefer_verbs(findings, card, config);
        fastest_link = std::max(fastest_link, card.link_speed());
    }
    findings.push_back(measure_kernel(config, fastest_link));

    std::ranges::for_each(findings, print_finding);
    for (const diagnose::Card& card : cards) fmt::print("{}", card_counters(card));
    const auto count = [&](Severity severity) {
        return std::ranges::count(findings, severity, &HostFinding::severity);
    };
    fmt::print("\n{}, {}. Nothing was changed.\n", diagnose::counted(count(Severity::error), "error"),
               diagnose::counted(count(Severity::warning), "warning"));
    return strict && count(Severity::info) < std::ssize(findings);
}

}  // namespace rocerx::app
