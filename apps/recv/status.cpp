#include "recv/status.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace rocerx::app::recv {
namespace {

StreamCounters total(const Statistics& statistics) {
    StreamCounters sum;
    for (const auto& stream : statistics.streams)
        for (const auto& counter : stream_counter_info) sum.*counter.member += stream.*counter.member;
    return sum;
}

/// The counters that are not zero, as "name count, name count".
template <class Counters, class Table>
std::string nonzero(const Counters& counters, const Table& table) {
    std::vector<std::string> parts;
    for (const auto& counter : table)
        if (counters.*counter.member) parts.push_back(fmt::format("{} {}", counter.name, counters.*counter.member));
    return fmt::format("{}", fmt::join(parts, ", "));
}

/// With no stream, every sound RoCE packet ends as `unknown_qp`, which is then the good news.
bool listens(const Statistics& statistics) { return statistics.streams.empty(); }

std::string fates(const Statistics& statistics) {
    Ledger ledger = statistics.ledger;
    const auto sound = listens(statistics) ? std::exchange(ledger[Drop::unknown_qp], 0) : ledger.accepted;
    std::string text = fmt::format("frames {}, {} {}, control {}, {} {}", ledger.frames,
                                   listens(statistics) ? "RoCE with a right ICRC" : "accepted", sound, ledger.control,
                                   listens(statistics) ? "other" : "dropped", ledger.total_dropped());
    std::vector<std::string> reasons;
    for (std::size_t i = 0; i < drop_info.size(); ++i)
        if (ledger.dropped[i]) reasons.push_back(fmt::format("{} {}", drop_info[i].name, ledger.dropped[i]));
    return reasons.empty() ? text : fmt::format("{} ({})", text, fmt::join(reasons, ", "));
}

std::vector<std::string> port_losses(const Statistics& statistics) {
    std::vector<std::string> lines;
    for (const auto& port : statistics.ports)
        if (const auto lost = nonzero(port, port_counter_info); !lost.empty())
            lines.push_back(fmt::format("port {}: {}", port.name, lost));
    return lines;
}

struct Rates {
    const Sample &before, &now;

    double seconds() const { return std::max((now.elapsed - before.elapsed).count(), 1e-9); }
    double gigabits(std::uint64_t bytes) const { return bytes * 8e-9 / seconds(); }

    std::string overall() const {
        const auto frames = now.statistics.ledger.frames - before.statistics.ledger.frames;
        auto text = fmt::format("{:.0f} s: {:.3f} Mpps", now.elapsed.count(), frames / seconds() / 1e6);
        if (listens(now.statistics)) return text;
        const auto bytes = total(now.statistics).bytes - total(before.statistics).bytes;
        return fmt::format("{}, {:.3f} Gb/s of payload", text, gigabits(bytes));
    }
};

}  // namespace

std::string status_line(const Sample& before, const Sample& now) {
    std::vector<std::string> parts{Rates{before, now}.overall(), fates(now.statistics)};
    if (const StreamCounters sum = total(now.statistics); !listens(now.statistics))
        parts.push_back(fmt::format("buffers {}, missing {}", sum.buffers, sum.missing));
    for (auto& line : port_losses(now.statistics)) parts.push_back(std::move(line));
    return fmt::format("{}", fmt::join(parts, "; "));
}

std::vector<std::string> status_table(const Sample& before, const Sample& now, std::size_t height) {
    const Rates rates{before, now};
    const auto& streams = now.statistics.streams;
    std::vector<std::string> lines{rates.overall(), fates(now.statistics)};
    for (auto& line : port_losses(now.statistics)) lines.push_back(std::move(line));

    const auto add_row = [&](const auto&... cells) {
        lines.push_back(fmt::format("{:<16.16} {:>8} {:>13} {:>9} {:>9} {:>10} {:>8}", cells...));
    };
    if (!streams.empty()) add_row("stream", "Gb/s", "messages", "buffers", "missing", "ecn_marked", "cnp_sent");
    for (std::size_t i = 0; i < streams.size(); ++i) {
        if (lines.size() + 1 >= height && i + 1 < streams.size()) {
            lines.push_back(fmt::format("and {} more streams", streams.size() - i));
            break;
        }
        const auto& stream = streams[i];
        const auto rate = fmt::format("{:.3f}", rates.gigabits(stream.bytes - before.statistics.streams[i].bytes));
        add_row(stream.name, rate, stream.messages, stream.buffers, stream.missing, stream.ecn_marked, stream.cnp_sent);
    }
    lines.resize(std::min(lines.size(), height));
    return lines;
}

std::string summary(const Sample& last) {
    const Statistics& statistics = last.statistics;
    const Ledger& ledger = statistics.ledger;
    std::string text;
    const auto add = [&](std::string_view name, std::uint64_t count, std::string_view help = {}) {
        text += fmt::format("{:<22}{:>14}{}{}\n", name, count, help.empty() ? "" : "  ", help);
    };
    if (listens(statistics)) {
        text = fmt::format("{:.3f} s: {}\n", last.elapsed.count(), fates(statistics));
    } else {
        add("frames", ledger.frames, fmt::format("in {:.3f} s", last.elapsed.count()));
        add("accepted", ledger.accepted);
        add("control", ledger.control);
        add("dropped", ledger.total_dropped());
        for (std::size_t i = 0; i < drop_info.size(); ++i)
            if (ledger.dropped[i]) add(fmt::format("  {}", drop_info[i].name), ledger.dropped[i], drop_info[i].help);
    }
    for (const auto& stream : statistics.streams) {
        const auto counts = nonzero(stream, stream_counter_info);
        text += fmt::format("stream {}: {}\n", stream.name, counts.empty() ? "nothing received" : counts);
    }
    for (const auto& port : statistics.ports) {
        if (!nonzero(port, port_counter_info).empty()) text += fmt::format("port {}, outside the ledger:\n", port.name);
        for (const auto& counter : port_counter_info)
            if (port.*counter.member) add(fmt::format("  {}", counter.name), port.*counter.member, counter.help);
    }
    return text;
}

}  // namespace rocerx::app::recv
