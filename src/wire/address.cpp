#include <arpa/inet.h>

#include <rocerx/address.hpp>

#include "wire/frame.hpp"

namespace rocerx {

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
    const std::string terminated{text};
    const bool ipv6 = text.find(':') != std::string_view::npos;
    std::uint8_t raw[16];
    if (text.find('\0') != std::string_view::npos || inet_pton(ipv6 ? AF_INET6 : AF_INET, terminated.c_str(), raw) != 1)
        return std::nullopt;
    return wire::load_ip(raw, ipv6);
}

bool IpAddress::is_v4() const noexcept { return wire::load64(bytes.data()) == 0 && wire::load32(&bytes[8]) == 0xffff; }

bool IpAddress::is_multicast() const noexcept { return is_v4() ? bytes[12] >> 4 == 0xe : bytes[0] == 0xff; }

std::string IpAddress::to_string() const {
    char text[INET6_ADDRSTRLEN];
    return inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? 12 : 0], text, sizeof text);
}

}  // namespace rocerx
