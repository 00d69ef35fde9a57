#include "wire/builder.hpp"

#include <algorithm>

namespace rocerx::wire {
namespace {

std::uint8_t* write_ipv4(std::uint8_t* ip, const Route& route, std::uint8_t protocol, std::size_t size) {
    store16(ip, 0x4500 | route.traffic_class);
    store16(ip + 2, ipv4_size + size);
    store16(ip + 4, route.ip_id);
    store16(ip + 6, route.dont_fragment ? 0x4000 : 0);
    store32(ip + 8, std::uint32_t{route.hop_limit} << 24 | protocol << 16);
    std::memcpy(ip + 12, &route.source_ip.bytes[12], 4);
    std::memcpy(ip + 16, &route.destination_ip.bytes[12], 4);
    store16(ip + 10, internet_checksum(ip, ipv4_size));
    return ip + ipv4_size;
}

std::uint8_t* write_ipv6(std::uint8_t* ip, const Route& route, std::uint8_t protocol, std::size_t size) {
    store32(ip, 6U << 28 | route.traffic_class << 20);
    store32(ip + 4, size << 16 | protocol << 8 | route.hop_limit);
    std::memcpy(ip + 8, route.source_ip.bytes.data(), 16);
    std::memcpy(ip + 24, route.destination_ip.bytes.data(), 16);
    return ip + ipv6_size;
}

void write_transport_headers(std::uint8_t* bth, const Headers& headers, unsigned pad) {
    const OpcodeInfo op = opcodes[headers.opcode];
    bth[0] = headers.opcode;
    bth[1] = headers.migrated << 6 | pad << 4;
    store16(bth + 2, headers.pkey);
    store32(bth + 4, headers.becn << 30 | headers.qpn);
    store32(bth + 8, std::uint32_t{headers.ack_requested} << 31 | headers.psn.value());

    std::uint8_t* extension = bth + bth_size;
    if (op.transport == Transport::ud) {
        store32(extension, headers.qkey);
        store32(extension + 4, headers.source_qpn);
    } else if (op.reth) {
        store64(extension, headers.address);
        store32(extension + 8, headers.rkey);
        store32(extension + 12, headers.write_length);
    } else if (op.header_size > bth_size) {
        std::fill(extension, bth + op.header_size, 0);
        if (op.operation == Operation::response)
            store32(extension, std::uint32_t{headers.syndrome} << 24 | headers.msn);
    }
    if (op.immediate) store32(bth + op.header_size - immediate_size, headers.immediate);
}

}  // namespace

std::uint8_t* write_link(std::uint8_t* out, const Route& route, std::uint16_t type) noexcept {
    std::memcpy(out, route.destination_mac.data(), 6);
    std::memcpy(out + 6, route.source_mac.data(), 6);
    if (route.tag) {
        store32(out + 12, std::uint32_t{ether_type::vlan} << 16 | route.tag);
        out += vlan_tag_size;
    }
    store16(out + 12, type);
    return out + ethernet_size;
}

std::uint8_t* write_ip(std::uint8_t* out, const Route& route, std::uint8_t protocol, std::size_t size) noexcept {
    if (route.source_ip.is_v4()) return write_ipv4(write_link(out, route, ether_type::ipv4), route, protocol, size);
    return write_ipv6(write_link(out, route, ether_type::ipv6), route, protocol, size);
}

std::size_t build(std::uint8_t* out, const Route& route, const Headers& headers, std::span<const std::uint8_t> payload,
                  const kernels::Kernel& kernel) noexcept {
    const unsigned pad = headers.padded ? -payload.size() & 3 : 0, header_size = opcodes[headers.opcode].header_size;
    const std::size_t udp_length = udp_size + header_size + payload.size() + pad + icrc_size;
    std::uint8_t* udp = write_ip(out, route, udp_protocol, udp_length);
    store16(udp, headers.source_port);
    store16(udp + 2, headers.destination_port);
    store32(udp + 4, udp_length << 16);  // with no checksum
    write_transport_headers(udp + udp_size, headers, pad);
    std::uint8_t* end = udp + udp_size + header_size;
    if (payload.data() != end) std::copy(payload.begin(), payload.end(), end);
    end += payload.size();
    store32(end, 0);
    end += pad;

    const bool ipv6 = !route.source_ip.is_v4();
    const std::uint8_t* ip = udp - (ipv6 ? ipv6_size : ipv4_size);
    store_le(end, kernel.icrc({ip, static_cast<std::uint32_t>(end - ip), ipv6}));
    return end + icrc_size - out;
}

}  // namespace rocerx::wire
