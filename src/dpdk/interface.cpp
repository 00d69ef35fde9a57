#include "dpdk/interface.hpp"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <rocerx/error.hpp>
#include <system_error>
#include <vector>

#include "wire/frame.hpp"

namespace rocerx::dpdk {
namespace {

bool ask(unsigned index, unsigned long command, ifreq& request) {
    return if_indextoname(index, request.ifr_name) && ioctl(Socket{AF_INET}.get(), command, &request) == 0;
}

/// The answer to an ethtool request: `header`, which the kernel fills in, and up to `bytes` behind it.
template <class Header>
std::vector<std::uint8_t> ask_ethtool(unsigned index, Header& header, std::size_t bytes) {
    std::vector<std::uint8_t> message(sizeof header + bytes);
    std::memcpy(message.data(), &header, sizeof header);
    ifreq request{};
    request.ifr_data = reinterpret_cast<char*>(message.data());
    if (!ask(index, SIOCETHTOOL, request)) message.assign(sizeof header, 0);
    std::memcpy(&header, message.data(), sizeof header);
    return {message.begin() + sizeof header, message.end()};
}

/// Where a socket address keeps its IP address.
std::uint8_t* ip_of(void* address, bool ipv6) {
    return static_cast<std::uint8_t*>(address) +
           (ipv6 ? offsetof(sockaddr_in6, sin6_addr) : offsetof(sockaddr_in, sin_addr));
}

}  // namespace

Socket::Socket(int family) noexcept : descriptor_{socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0)} {}

Socket::~Socket() {
    if (descriptor_ >= 0) close(descriptor_);
}

std::string interface_name(unsigned index) {
    char name[IF_NAMESIZE];
    return if_indextoname(index, name) ? name : "";
}

std::optional<std::uint32_t> interface_mtu(unsigned index) {
    ifreq request{};
    return ask(index, SIOCGIFMTU, request) ? std::optional<std::uint32_t>{request.ifr_mtu} : std::nullopt;
}

CounterValues interface_counters(unsigned index) {
    ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
    ask_ethtool(index, driver, 0);
    // The kernel writes as many as there are by then, and `ethtool -L` can add some between two requests.
    const std::size_t room = driver.n_stats + 8192;
    ethtool_gstrings strings{.cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_STATS};
    const auto names = ask_ethtool(index, strings, room * ETH_GSTRING_LEN);
    ethtool_stats stats{.cmd = ETHTOOL_GSTATS};
    const auto values = ask_ethtool(index, stats, room * sizeof(std::uint64_t));

    CounterValues counters;
    for (std::size_t i = 0; strings.len == stats.n_stats && i < strings.len; ++i) {
        const auto* name = reinterpret_cast<const char*>(&names[i * ETH_GSTRING_LEN]);
        counters[{name, strnlen(name, ETH_GSTRING_LEN)}] = wire::load_le<std::uint64_t>(&values[i * 8]);
    }
    return counters;
}

bool kernel_has(const IpAddress& address) {
    ifaddrs* first = nullptr;
    if (getifaddrs(&first) != 0) return false;
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list{first, freeifaddrs};
    const bool ipv6 = !address.is_v4();
    for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
        if (!entry->ifa_addr || entry->ifa_addr->sa_family != (ipv6 ? AF_INET6 : AF_INET)) continue;
        if (wire::load_ip(ip_of(entry->ifa_addr, ipv6), ipv6) == address) return true;
    }
    return false;
}

Socket join_group(unsigned index, const IpAddress& group) {
    const bool ipv6 = !group.is_v4();
    group_req request{.gr_interface = index};
    request.gr_group.ss_family = ipv6 ? AF_INET6 : AF_INET;
    std::memcpy(ip_of(&request.gr_group, ipv6), &group.bytes[ipv6 ? 0 : 12], ipv6 ? 16 : 4);
    Socket socket{request.gr_group.ss_family};
    if (setsockopt(socket.get(), ipv6 ? IPPROTO_IPV6 : IPPROTO_IP, MCAST_JOIN_GROUP, &request, sizeof request) != 0) {
        const auto cause = std::generic_category().message(errno);
        throw Error{fmt::format("cannot join {} on {}: {}", group.to_string(), interface_name(index), cause)};
    }
    return socket;
}

}  // namespace rocerx::dpdk
