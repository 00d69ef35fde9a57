#include "transport/replies.hpp"

namespace rocerx::transport {
namespace {

/// For replies longer than a small frame, which are answers to pings.
constexpr std::size_t spare_bytes = 32 << 10;

}  // namespace

Replies::Replies(const kernels::Kernel& kernel, std::optional<MacAddress> mac, std::size_t max_frames)
    : kernel_{kernel}, mac_{mac}, bytes_(max_frames * small_frame + spare_bytes + 2 * kernels::slack) {
    frames_.reserve(max_frames);
}

std::uint8_t* Replies::reserve(std::size_t size) noexcept {
    if (frames_.size() == frames_.capacity()) return nullptr;
    const std::size_t promised = (frames_.capacity() - frames_.size() - 1) * small_frame + kernels::slack;
    return used_ + size + promised <= bytes_.size() ? &bytes_[used_] : nullptr;
}

void Replies::add(const std::uint8_t* end) noexcept {
    frames_.emplace_back(&bytes_[used_], end);
    used_ = end - bytes_.data();
}

wire::Route Replies::route_back(const wire::Frame& frame, std::uint16_t tag) const noexcept {
    wire::Route route{.tag = tag};
    std::memcpy(route.destination_mac.data(), frame.data + 6, 6);
    std::memcpy(route.source_mac.data(), mac_ ? mac_->data() : frame.data, 6);
    return route;
}

ReturnPath Replies::path_back(const wire::Frame& frame, const wire::Packet& packet) const noexcept {
    ReturnPath path{route_back(frame, packet.tag), packet.destination_port()};
    path.route.source_ip = packet.destination_ip();
    path.route.destination_ip = packet.source_ip();
    path.route.traffic_class = packet.traffic_class() & ~3;
    return path;
}

void Replies::acknowledge(const ReturnPath& path, const StreamConfig& stream, Acknowledgement reply) noexcept {
    add_roce(path, stream,
             {.opcode = wire::ack_opcode,
              .qpn = stream.peer_qpn.value_or(0),
              .psn = reply.psn,
              .syndrome = reply.syndrome,
              .msn = reply.msn});
}

void Replies::notify_congestion(const wire::Frame& frame, const wire::Packet& marked,
                                const StreamConfig& stream) noexcept {
    constexpr std::uint8_t ecn_capable = 2;
    ReturnPath path = path_back(frame, marked);
    path.route.traffic_class = stream.cnp->dscp << 2 | ecn_capable;
    if (marked.tag) path.route.tag = stream.cnp->vlan_priority << 13 | marked.vlan();
    add_roce(path, stream,
             {.opcode = wire::cnp_opcode,
              .migrated = false,
              .becn = true,
              .qpn = stream.peer_qpn.value_or(marked.sender().qpn)});
}

void Replies::add_roce(const ReturnPath& path, const StreamConfig& stream, wire::Headers headers) noexcept {
    std::uint8_t* out = reserve(small_frame);
    if (!out) return;
    headers.source_port = 0xc000 | (stream.qpn & 0x3fff);
    headers.destination_port = path.udp_port;
    headers.pkey = stream.pkey;
    add(out + wire::build(out, path.route, headers, {}, kernel_));
}

}  // namespace rocerx::transport
