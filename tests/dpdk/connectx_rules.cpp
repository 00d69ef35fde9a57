// The double's flow engine. It reads rte_flow's own structures, and shares no code with the plan that it checks.
#include <algorithm>

#include "connectx.hpp"
#include "wire/frame.hpp"

namespace rocerx::dpdk::test {
namespace {

std::size_t header_size(rte_flow_item_type type) {
    switch (type) {
        case RTE_FLOW_ITEM_TYPE_ETH:
            return 14;
        case RTE_FLOW_ITEM_TYPE_VLAN:
            return 4;
        case RTE_FLOW_ITEM_TYPE_IPV4:
            return 20;
        case RTE_FLOW_ITEM_TYPE_IPV6:
            return 40;
        case RTE_FLOW_ITEM_TYPE_UDP:
            return 8;
        default:
            return type == compat::bth_item ? 12 : 0;
    }
}

/// Where the header of that type begins, if the frame has one.
std::optional<std::size_t> find_header(const Bytes& frame, rte_flow_item_type type) {
    const auto link = wire::parse_link({frame.data(), static_cast<std::uint32_t>(frame.size())}).value_or(wire::Link{});
    const bool ipv4 = link.type == wire::ether_type::ipv4, ipv6 = link.type == wire::ether_type::ipv6;
    const auto only_if = [](bool present, std::size_t at) { return present ? std::optional{at} : std::nullopt; };
    if (type == RTE_FLOW_ITEM_TYPE_ETH) return 0;
    if (type == RTE_FLOW_ITEM_TYPE_VLAN) return only_if(link.offset == 18, 14);
    if (type == RTE_FLOW_ITEM_TYPE_IPV4) return only_if(ipv4, link.offset);
    if (type == RTE_FLOW_ITEM_TYPE_IPV6) return only_if(ipv6, link.offset);
    const bool udp = (ipv4 || ipv6) && frame[link.offset + (ipv6 ? 6 : 9)] == wire::udp_protocol;
    return only_if(udp, link.offset + (ipv6 ? 40 : 20) + (type == RTE_FLOW_ITEM_TYPE_UDP ? 0 : 8));
}

int refuse(int error, const char* text, const char*& cause) {
    cause = text;
    return -error;
}

}  // namespace

bool InstalledRule::matches(const Bytes& frame) const {
    return std::ranges::all_of(items, [&](const Item& item) {
        const auto at = find_header(frame, item.type);
        for (std::size_t i = 0; at && i < item.mask.size(); ++i)
            if ((frame.at(*at + i) ^ item.value[i]) & item.mask[i]) return false;
        return at.has_value();
    });
}

int Connectx::add_items(InstalledRule& rule, const rte_flow_item* items, const char*& cause) const {
    for (const auto* item = items; item->type != RTE_FLOW_ITEM_TYPE_END; ++item) {
        const std::size_t size = header_size(item->type);
        if (size == 0) return violation(ENOTSUP, "no such item");
        if (!item->spec != !item->mask) return violation(EINVAL, "a value needs a mask, and a mask a value");
        if (item->type == compat::bth_item) {
            const Bytes& udp = rule.items.back().value;
            if (rule.group == 0) return violation(ENOTSUP, "the BTH cannot be matched in group 0");
            if (udp.size() != 8 || wire::load16(&udp[2]) != 4791) return violation(EINVAL, "the BTH needs port 4791");
            if (card.generation < 6) return refuse(ENOTSUP, "IB BTH item is not supported by this card", cause);
        }
        const auto copy = [&](const void* from) {
            const auto* bytes = static_cast<const std::uint8_t*>(from);
            return from ? Bytes(bytes, bytes + size) : Bytes{};
        };
        rule.items.push_back({item->type, copy(item->spec), copy(item->mask)});
    }
    return 0;
}

int Connectx::add_action(InstalledRule& rule, const rte_flow_action& action, const char*& cause) const {
    if (action.type == RTE_FLOW_ACTION_TYPE_QUEUE) {
        rule.queues = {static_cast<const rte_flow_action_queue*>(action.conf)->index};
    } else if (action.type == RTE_FLOW_ACTION_TYPE_RSS) {
        const auto& rss = *static_cast<const rte_flow_action_rss*>(action.conf);
        if (rss.queue_num == 0 || (rss.key_len && rss.key_len != 40)) return violation(EINVAL, "bad RSS queues or key");
        if (!card.rss_rules) return refuse(ENOTSUP, "no RSS", cause);
        rule.queues.assign(rss.queue, rss.queue + rss.queue_num);
    } else if (action.type == RTE_FLOW_ACTION_TYPE_JUMP) {
        rule.jump = static_cast<const rte_flow_action_jump*>(action.conf)->group;
    } else {
        return violation(ENOTSUP, "no such action");
    }
    for (const unsigned queue : rule.queues)
        if (queue >= rx_queues_) return violation(EINVAL, "the queue is not configured");
    return 0;
}

int Connectx::create(const rte_flow_attr& attributes, const rte_flow_item* items, const rte_flow_action* actions,
                     const char*& cause) {
    if (!started) return violation(ENODEV, "a rule needs a started port");
    if (!attributes.ingress) return violation(EINVAL, "a rule needs a direction");
    if (attributes.group == 0 && attributes.priority > 1) return violation(ENOTSUP, "priority out of range");
    if (actions[1].type != RTE_FLOW_ACTION_TYPE_END) return violation(EINVAL, "a rule has one fate");
    InstalledRule rule{attributes.group, attributes.priority};
    if (const int status = add_items(rule, items, cause)) return status;
    if (const int status = add_action(rule, actions[0], cause)) return status;
    if (!card.groups && (rule.group || rule.jump)) return refuse(ENOTSUP, "cannot create the table", cause);
    if (rules.size() >= card.max_rules) return refuse(ENOMEM, "hardware refuses to create flow", cause);
    rules.push_back(rule);
    return 0;
}

std::optional<unsigned> Connectx::steer(const Bytes& frame, std::uint32_t group) const {
    const InstalledRule* best = nullptr;
    for (const InstalledRule& rule : rules) {
        if (rule.group != group || (best && rule.priority > best->priority) || !rule.matches(frame)) continue;
        if (best && rule.priority == best->priority && rule.queues != best->queues)
            violation(EINVAL, "of two rules with one priority, either may win");
        best = &rule;
    }
    if (!best) return std::nullopt;
    if (best->jump) return steer(frame, *best->jump);
    const auto ipv4 = find_header(frame, RTE_FLOW_ITEM_TYPE_IPV4);
    const std::size_t source_end = ipv4 ? *ipv4 + 16 : find_header(frame, RTE_FLOW_ITEM_TYPE_IPV6).value_or(0) + 24;
    return best->queues[frame[source_end - 1] % best->queues.size()];  // a hash that tests can predict
}

}  // namespace rocerx::dpdk::test
