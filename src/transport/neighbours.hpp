// What a host owes its network where no kernel shares the port: ARP, neighbour discovery and ping.
#pragma once

#include "transport/replies.hpp"

namespace rocerx::transport {

class Neighbours {
public:
    /// `answers` is false where a kernel does it.
    Neighbours(std::vector<IpAddress> addresses, bool answers, Replies& replies);

    /// Answers the frame if it asks for us. True if it is ARP, neighbour discovery or a ping, to whomever.
    bool handle(const wire::Frame& frame) noexcept;

    /// Tells switches and neighbours where our addresses are, so that they do not forget a silent receiver.
    void announce(const MacAddress& mac, std::uint16_t vlan) noexcept;

    bool is_ours(const IpAddress& address) const noexcept;

private:
    using Bytes = std::span<const std::uint8_t>;

    bool handle_arp(Bytes arp, wire::Route route) noexcept;
    bool handle_icmp(Bytes ip, bool ipv6, wire::Route route) noexcept;
    void send_arp(const wire::Route& route, std::uint16_t operation) noexcept;
    void send_advertisement(wire::Route route, bool solicited) noexcept;
    void send_icmp(const wire::Route& route, std::uint8_t type, Bytes body) noexcept;
    bool answers_for(const IpAddress& address) const noexcept { return answers_ && is_ours(address); }

    std::vector<IpAddress> addresses_;
    bool answers_;
    Replies& replies_;
};

}  // namespace rocerx::transport
