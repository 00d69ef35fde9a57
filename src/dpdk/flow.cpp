#include "dpdk/flow.hpp"

#include <array>
#include <numeric>

#include "dpdk/compat.hpp"
#include "wire/frame.hpp"
#include "wire/opcode.hpp"

namespace rocerx::dpdk {
namespace {

/// DPDK hides its default masks from C++, and an item that has no value is given neither.
template <class Header>
struct Item {
    Header value{}, mask{};
    bool used = false;

    rte_flow_item as(rte_flow_item_type type) const {
        return {type, used ? &value : nullptr, nullptr, used ? &mask : nullptr};
    }
};

/// The items of a match. They point into this object.
class Pattern {
public:
    explicit Pattern(const Match& match) {
        add_link(match);
        add_ip(match);
        add_transport(match);
        items_.push_back({RTE_FLOW_ITEM_TYPE_END});
    }
    Pattern(const Pattern&) = delete;
    Pattern& operator=(const Pattern&) = delete;

    const rte_flow_item* items() const { return items_.data(); }

private:
    /// With no EtherType, mlx5 matches tagged and untagged frames alike; with one, only untagged ones.
    void add_link(const Match& match) {
        if (match.vlan == untagged) {
            ethernet_.value.hdr.ether_type =
                rte_cpu_to_be_16(match.ipv6 ? wire::ether_type::ipv6 : wire::ether_type::ipv4);
            ethernet_.mask.hdr.ether_type = 0xffff;
            ethernet_.used = true;
        }
        items_.push_back(ethernet_.as(RTE_FLOW_ITEM_TYPE_ETH));
        if (!match.vlan || *match.vlan == untagged) return;
        vlan_.value.hdr.vlan_tci = rte_cpu_to_be_16(*match.vlan);
        vlan_.mask.hdr.vlan_tci = rte_cpu_to_be_16(0x0fff);
        vlan_.used = true;
        items_.push_back(vlan_.as(RTE_FLOW_ITEM_TYPE_VLAN));
    }

    void add_ip(const Match& match) {
        if (match.source_ip) {
            IpAddress whole;
            whole.bytes.fill(0xff);
            compat::set_ipv6(ipv6_.value.hdr.src_addr, *match.source_ip);
            compat::set_ipv6(ipv6_.mask.hdr.src_addr, whole);
            ipv4_.value.hdr.src_addr = wire::load_le<std::uint32_t>(&match.source_ip->bytes[12]);
            ipv4_.mask.hdr.src_addr = 0xffffffff;
            ipv4_.used = ipv6_.used = true;
        }
        items_.push_back(match.ipv6 ? ipv6_.as(RTE_FLOW_ITEM_TYPE_IPV6) : ipv4_.as(RTE_FLOW_ITEM_TYPE_IPV4));
    }

    void add_transport(const Match& match) {
        udp_.value.hdr.src_port = rte_cpu_to_be_16(match.source_port.value_or(0));
        udp_.mask.hdr.src_port = match.source_port ? 0xffff : 0;
        udp_.value.hdr.dst_port = rte_cpu_to_be_16(match.destination_port.value_or(0));
        udp_.mask.hdr.dst_port = match.destination_port ? 0xffff : 0;
        udp_.used = match.source_port || match.destination_port;
        items_.push_back(udp_.as(RTE_FLOW_ITEM_TYPE_UDP));
        if (!match.qpn || !compat::bth_item) return;
        wire::store32(&bth_.value[4], *match.qpn);
        wire::store32(&bth_.mask[4], 0xffffff);
        bth_.used = true;
        items_.push_back(bth_.as(*compat::bth_item));
    }

    Item<rte_flow_item_eth> ethernet_;
    Item<rte_flow_item_vlan> vlan_;
    Item<rte_flow_item_ipv4> ipv4_;
    Item<rte_flow_item_ipv6> ipv6_;
    Item<rte_flow_item_udp> udp_;
    Item<std::array<std::uint8_t, wire::bth_size>> bth_;
    std::vector<rte_flow_item> items_;
};

Refusal refusal(const rte_flow_error& error) {
    return {rte_errno, error.message ? error.message : rte_strerror(rte_errno)};
}

}  // namespace

std::optional<Refusal> create_rule(std::uint16_t port, const Rule& rule) {
    if (rule.match.qpn && !compat::bth_item) return Refusal{ENOTSUP, "DPDK before 23.07 cannot match a BTH"};
    rte_flow_attr attributes{};
    attributes.group = rule.group;
    attributes.priority = rule.priority;
    attributes.ingress = 1;

    const rte_flow_action_queue queue{static_cast<std::uint16_t>(rule.target)};
    const rte_flow_action_jump jump{rule.target};
    std::vector<std::uint16_t> queues(rule.target);
    std::iota(queues.begin(), queues.end(), 0);
    rte_flow_action_rss rss{};
    rss.types = rule.match.ipv6 ? RTE_ETH_RSS_IPV6 : RTE_ETH_RSS_IPV4;
    rss.queue_num = queues.size();
    rss.queue = queues.data();
    rte_flow_action actions[] = {{RTE_FLOW_ACTION_TYPE_QUEUE, &queue}, {RTE_FLOW_ACTION_TYPE_END, nullptr}};
    if (rule.action == Action::rss) actions[0] = {RTE_FLOW_ACTION_TYPE_RSS, &rss};
    if (rule.action == Action::jump) actions[0] = {RTE_FLOW_ACTION_TYPE_JUMP, &jump};

    rte_flow_error error{};
    if (rte_flow_create(port, &attributes, Pattern{rule.match}.items(), actions, &error)) return std::nullopt;
    return refusal(error);
}

std::optional<Refusal> set_isolation(std::uint16_t port, bool isolated) {
    rte_flow_error error{};
    if (rte_flow_isolate(port, isolated, &error) == 0) return std::nullopt;
    return refusal(error);
}

}  // namespace rocerx::dpdk
