#include "dpdk/steering.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

namespace rocerx::dpdk {
namespace {

/// The same rule for each IP version that its match allows.
void add(std::vector<Rule>& rules, Rule rule) {
    for (const bool ipv6 : {false, true}) {
        rule.match.ipv6 = ipv6;
        if (!rule.match.source_ip || rule.match.source_ip->is_v4() != ipv6) rules.push_back(rule);
    }
}

Rule last_rule(const Match& all, Action action, unsigned target, std::uint32_t group = 0) {
    return {.group = group, .priority = 1, .match = all, .action = action, .target = target};
}

Match match_of(const StreamConfig& stream, Match match) {
    if (!stream.any_vlan) match.vlan = stream.vlan;
    match.source_ip = stream.source_ip;
    match.source_port = stream.source_udp_port;
    return match;
}

/// True if one frame can fit both.
bool overlap(const Match& a, const Match& b) {
    const auto agree = [](const auto& x, const auto& y) { return !x || !y || x == y; };
    return agree(a.vlan, b.vlan) && agree(a.source_ip, b.source_ip) && agree(a.source_port, b.source_port);
}

struct ByAddress {
    std::map<Match, unsigned> queues;
    std::set<unsigned> unsteered;  ///< the queues of the streams that no rule can pick out
};

/// Two rules of one priority must not claim a frame for different queues, so neither of such a pair is made.
ByAddress sort_by_address(const Match& all, std::span<const Destination> destinations) {
    std::set<std::pair<Match, unsigned>> wishes;
    for (const auto& [stream, queue] : destinations) wishes.emplace(match_of(*stream, all), queue);
    ByAddress sorted;
    for (const auto& wish : wishes) {
        const bool contested = std::ranges::any_of(wishes, [&](const auto& other) {
            return other.second != wish.second && other.first != all && overlap(other.first, wish.first);
        });
        if (wish.first == all || contested) {
            sorted.unsteered.insert(wish.second);
        } else {
            sorted.queues.insert(wish);
        }
    }
    return sorted;
}

Steering by_address(const Match& all, const ByAddress& sorted, const Rule& last) {
    Steering steering{"by sender"};
    for (const auto& [match, queue] : sorted.queues) add(steering.rules, {.match = match, .target = queue});
    const bool one_queue = sorted.unsteered.size() <= 1;
    const unsigned queue = sorted.unsteered.empty() ? 0 : *sorted.unsteered.begin();
    add(steering.rules, one_queue ? last_rule(all, Action::queue, queue) : last);
    return steering;
}

/// mlx5 matches the BTH only outside group 0. The jump is made last, when the group behind it is whole.
Steering by_qp(const Match& all, std::span<const Destination> destinations) {
    Steering steering{"by destination QP"};
    for (const auto& [stream, queue] : destinations) {
        Match match = all;
        match.qpn = stream->qpn;
        if (queue != 0) add(steering.rules, {.group = 1, .match = match, .target = queue});
    }
    add(steering.rules, last_rule(all, Action::queue, 0, 1));
    add(steering.rules, last_rule(all, Action::jump, 1));
    return steering;
}

Steering only(std::string name, const Rule& rule) {
    Steering steering{std::move(name)};
    add(steering.rules, rule);
    return steering;
}

std::string pattern_text(const Match& match) {
    std::string text = "eth";
    if (match.vlan == untagged) {
        text += match.ipv6 ? " type is 0x86dd" : " type is 0x0800";
    } else if (match.vlan) {
        text += fmt::format(" / vlan vid is {}", *match.vlan);
    }
    text += match.ipv6 ? " / ipv6" : " / ipv4";
    if (match.source_ip) text += " src is " + match.source_ip->to_string();
    text += " / udp";
    if (match.source_port) text += fmt::format(" src is {}", *match.source_port);
    if (match.destination_port) text += fmt::format(" dst is {}", *match.destination_port);
    if (match.qpn) text += fmt::format(" / ib_bth dst_qp is {}", *match.qpn);
    return text;
}

std::string action_text(const Rule& rule) {
    if (rule.action == Action::queue) return fmt::format("queue index {}", rule.target);
    if (rule.action == Action::jump) return fmt::format("jump group {}", rule.target);
    std::string text = fmt::format("rss types {} end queues", rule.match.ipv6 ? "ipv6" : "ipv4");
    for (unsigned queue = 0; queue < rule.target; ++queue) text += fmt::format(" {}", queue);
    return text + " end";
}

}  // namespace

std::vector<Steering> plan_steering(const Device& device, std::uint16_t udp_port, unsigned queues,
                                    std::span<const Destination> destinations) {
    Match all;
    if (udp_port) all.destination_port = udp_port;
    const Rule first_queue = last_rule(all, Action::queue, 0), spread = last_rule(all, Action::rss, queues);

    std::vector<Steering> plans;
    if (queues > 1) {
        const auto sorted = sort_by_address(all, destinations);
        // Groups above 0 ask more of the firmware, so the BTH is left alone where addresses suffice.
        if (sorted.unsteered.size() > 1 && device.bth_item && udp_port == roce_udp_port)
            plans.push_back(by_qp(all, destinations));
        if (!sorted.queues.empty()) plans.push_back(by_address(all, sorted, device.rss ? spread : first_queue));
        if (device.rss) plans.push_back(only("by RSS", spread));
    }
    plans.push_back(only("to one queue", first_queue));
    return plans;
}

std::string testpmd_command(std::uint16_t port, const Rule& rule) {
    return fmt::format("flow create {} group {} priority {} ingress pattern {} / end actions {} / end", port,
                       rule.group, rule.priority, pattern_text(rule.match), action_text(rule));
}

}  // namespace rocerx::dpdk
