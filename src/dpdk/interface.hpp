// The kernel's side of a port that it also drives: a ConnectX, or the interface under net_af_packet.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <rocerx/address.hpp>
#include <string>
#include <utility>

namespace rocerx::dpdk {

using CounterValues = std::map<std::string, std::uint64_t, std::less<>>;

/// Empty if there is no such interface.
std::string interface_name(unsigned index);
std::optional<std::uint32_t> interface_mtu(unsigned index);

/// What `ethtool -S` shows; nothing if the interface has no such counters.
CounterValues interface_counters(unsigned index);

/// True if the kernel has this address on any interface, and so answers ARP for it.
bool kernel_has(const IpAddress& address);

class Socket {
public:
    explicit Socket(int family) noexcept;
    Socket(Socket&& other) noexcept : descriptor_{std::exchange(other.descriptor_, -1)} {}
    Socket& operator=(Socket&&) = delete;
    ~Socket();

    int get() const noexcept { return descriptor_; }

private:
    int descriptor_;
};

/// Has the kernel join a multicast group until the socket is closed: it opens the NIC's filter and speaks IGMP or MLD.
/// Throws Error.
Socket join_group(unsigned index, const IpAddress& group);

}  // namespace rocerx::dpdk
