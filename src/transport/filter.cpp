#include "transport/filter.hpp"

namespace rocerx::transport {

Filter::Filter(const StreamConfig& config) noexcept
    : config_{config},
      stays_with_sender_{config.transport == Transport::rc || config.layout() == Layout::region ||
                         (config.layout() == Layout::slots && config.placement != Placement::arrival)} {}

std::optional<Drop> Filter::check(const wire::Packet& packet) const noexcept {
    if (packet.op.transport != config_.transport) return Drop::wrong_opcode;
    const Sender sender = packet.sender();
    const bool datagram = config_.transport == Transport::ud;
    if (!wire::pkeys_match(packet.pkey(), config_.pkey)) return Drop::wrong_pkey;
    if (datagram && packet.qkey() != config_.qkey) return Drop::wrong_qkey;
    if (config_.vlan && sender.vlan != *config_.vlan) return Drop::wrong_vlan;
    if (sender_ && !config_.any_vlan && sender.vlan != sender_->vlan) return Drop::wrong_vlan;
    if (config_.source_ip && sender.ip != *config_.source_ip) return Drop::wrong_source;
    if (sender_ && sender.ip != sender_->ip) return Drop::wrong_source;
    if (datagram && config_.source_qpn && sender.qpn != *config_.source_qpn) return Drop::wrong_source;
    return std::nullopt;
}

}  // namespace rocerx::transport
