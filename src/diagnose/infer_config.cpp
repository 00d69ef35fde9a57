#include "diagnose/infer_config.hpp"

#include <fmt/format.h>

#include <bit>
#include <set>

namespace rocerx::diagnose {
namespace {

/// Shared among the streams. Where the traffic shows how large a buffer must be, it may be larger.
constexpr std::uint64_t usual_buffer_bytes = 64 << 20, largest_buffer_bytes = 512 << 20;

/// The flows to one QPN, the busiest first.
using Flows = std::vector<const Flow*>;

Transport transport_of(const Flow& flow) { return wire::opcodes[flow.key.service | 4].transport; }

bool can_share_stream(const Flow& one, const Flow& other) {
    const bool same_qkey = one.traits.qkey.usual == other.traits.qkey.usual;
    const bool same_sender = one.key.source == other.key.source;
    return one.key.service == other.key.service && same_qkey && (transport_of(one) == Transport::ud || same_sender);
}

class StreamMaker {
public:
    StreamMaker(const FlowSummary& summary, Flows flows, std::size_t streams, std::vector<std::string>& notes)
        : summary_{summary},
          flows_{std::move(flows)},
          main_{*flows_.front()},
          usual_bytes_{std::max<std::uint64_t>(usual_buffer_bytes / streams, 64 << 10)},
          notes_{notes} {}

    StreamConfig make(std::uint32_t qpn) {
        stream_ = {.name = fmt::format("qp_{:#x}", qpn), .transport = transport_of(main_), .qpn = qpn};
        if (main_.key.qpn == wire::multicast_qpn) stream_.multicast_group = main_.key.destination;
        if (std::erase_if(flows_, [&](const Flow* flow) { return !can_share_stream(main_, *flow); }))
            note("other flows use this QPN with another transport, Q_Key or sender; this stream takes the busiest");
        set_filters();
        if (stream_.transport != Transport::ud) set_connection();
        const Traits& traits = main_.traits;
        if (traits.sends && traits.writes)
            note("the sender mixes SENDs and WRITEs; this stream takes the more frequent");
        traits.writes > traits.sends ? set_window() : set_buffers();
        return stream_;
    }

private:
    void note(std::string_view text) { notes_.push_back(fmt::format("{}: {}.", stream_.name, text)); }

    void set_filters() {
        const Traits& traits = main_.traits;
        if (stream_.transport == Transport::ud) stream_.qkey = traits.qkey.usual;
        if (traits.pkey.usual & 0x7fff) stream_.pkey = traits.pkey.usual | 0x8000;
        if (traits.pkey.varies() || traits.qkey.varies() || traits.rkey.varies())
            note("the sender's keys vary; this stream has the usual ones");
        stream_.any_vlan = std::ranges::any_of(flows_, [&](auto flow) { return flow->key.vlan != main_.key.vlan; });
        if (!stream_.any_vlan && main_.key.vlan != untagged && main_.key.vlan != 0xfff) stream_.vlan = main_.key.vlan;
        if (!main_.is_doubtful()) return;
        stream_.icrc = IcrcPolicy::flag;
        note("every ICRC is wrong, so packets are delivered marked; remove `icrc` once the sender is mended");
    }

    void set_connection() {
        const std::uint32_t mtu = main_.traits.path_mtu;
        if (std::has_single_bit(mtu) && mtu >= 256 && mtu <= wire::max_payload)
            stream_.path_mtu = mtu;
        else if (mtu)
            note(fmt::format("the sender splits messages at {} bytes, which is no RoCE path MTU", mtu));
        if (stream_.transport != Transport::rc) return;
        stream_.peer_qpn = acknowledged_qpn();
        if (stream_.peer_qpn) return;
        stream_.peer_qpn = stream_.qpn;
        note("peer_qpn is a guess, since only an ACK shows it; set it to the sender's QPN");
    }

    /// Where ACKs went that travel the other way and begin nearest to the flow's first PSN.
    std::optional<std::uint32_t> acknowledged_qpn() const {
        const auto distance = [&](const Flow& flow) {
            return std::abs(flow.traits.first_ack - main_.traits.psn.first);
        };
        const Flow* best = nullptr;
        for (const Flow& flow : summary_.flows()) {
            const bool back = flow.key.source == main_.key.destination && flow.key.destination == main_.key.source;
            if (back && flow.traits.replies() && (!best || distance(flow) < distance(*best))) best = &flow;
        }
        return best ? std::optional{best->key.qpn} : std::nullopt;
    }

    void set_window() {
        const Traits& traits = main_.traits;
        const bool seen = !traits.rkey.empty();
        const std::uint64_t span = seen ? traits.addresses.most - traits.addresses.least : wire::max_payload;
        stream_.rkey = traits.rkey.usual;
        stream_.address = seen ? traits.addresses.least : 0;
        stream_.buffer_size = std::min(span, largest_buffer_bytes);
        if (!seen) note("no WRITE showed its rkey and address; set them");
        if (span > stream_.buffer_size * stream_.buffers)
            note(fmt::format("the WRITEs span {} bytes; raise buffers or buffer_size to cover them", span));
    }

    void set_buffers() {
        Range size;
        std::uint64_t bytes = 0, packets = 0;
        for (const Flow* flow : flows_) {
            bytes += flow->bytes, packets += flow->packets;
            if (!flow->traits.message.empty())
                size.add(flow->traits.message.least), size.add(flow->traits.message.most);
        }
        if (!size.is_one_value() || size.most == 0 || size.most > largest_buffer_bytes) {
            stream_.buffer_size =
                std::bit_ceil(std::max({std::min(bytes, usual_bytes_), size.most, std::uint64_t{4096}}));
            return;
        }
        stream_.message_size = size.most;
        const PsnHistory& psn = main_.traits.psn;
        const bool by_psn = flows_.size() == 1 && psn.counts();
        if (!by_psn) stream_.placement = Placement::arrival;
        const std::uint64_t per_message = (size.most + stream_.path_mtu - 1) / stream_.path_mtu;
        const std::uint64_t messages = ((by_psn ? psn.longest_run() : packets) + per_message - 1) / per_message;
        const bool repeats = by_psn && psn.restarts > 0 && messages * size.most <= largest_buffer_bytes;
        stream_.messages_per_buffer = repeats ? messages : std::min(messages, std::max(usual_bytes_ / size.most, 1UL));
        if (repeats)
            stream_.first_psn = psn.restart.value();
        else
            note("nothing shows how long an acquisition is; set messages_per_buffer to that");
    }

    const FlowSummary& summary_;
    Flows flows_;
    const Flow& main_;
    std::uint64_t usual_bytes_;
    std::vector<std::string>& notes_;
    StreamConfig stream_;
};

/// A multicast group stands under a QPN that nothing else uses.
std::map<std::uint32_t, Flows> group_by_qpn(const FlowSummary& summary) {
    std::map<std::uint32_t, Flows> streams;
    std::map<IpAddress, Flows> groups;
    for (const Flow& flow : summary.flows()) {
        if (flow.traits.payload.empty() || flow.key.qpn == 0 || summary.is_phantom(flow)) continue;
        if (flow.key.qpn != wire::multicast_qpn)
            streams[flow.key.qpn].push_back(&flow);
        else if (flow.key.destination.is_multicast() && transport_of(flow) == Transport::ud)
            groups[flow.key.destination].push_back(&flow);
    }
    std::uint32_t spare = wire::cm_qpn + 1;
    for (const auto& [address, flows] : groups)
        while (!streams.try_emplace(spare++, flows).second) continue;
    for (auto& [qpn, flows] : streams) std::ranges::stable_sort(flows, std::greater{}, &Flow::packets);
    return streams;
}

}  // namespace

Inference infer_config(const FlowSummary& summary) {
    Inference inference;
    std::set<std::uint16_t> ports;
    std::set<std::string> addresses;
    const auto streams = group_by_qpn(summary);
    for (const auto& [qpn, flows] : streams) {
        inference.config.streams.push_back(StreamMaker{summary, flows, streams.size(), inference.notes}.make(qpn));
        for (const Flow* flow : flows) {
            ports.insert(flow->key.udp_port);
            if (!flow->key.destination.is_multicast()) addresses.insert(flow->key.destination.to_string());
        }
    }
    if (!ports.empty() && ports != std::set{roce_udp_port})
        inference.config.ports.push_back(
            {.name = "nic", .udp_port = ports.size() == 1 ? *ports.begin() : std::uint16_t{0}});
    if (!addresses.empty())
        inference.notes.push_back(
            fmt::format("The packets went to {}. If no kernel answers ARP there, add `ip` to the port.",
                        fmt::join(addresses, ", ")));
    if (summary.unlisted()) inference.notes.emplace_back("There were too many flows to look at all of them.");
    return inference;
}

}  // namespace rocerx::diagnose
