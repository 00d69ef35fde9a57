#include "diagnose/flow_summary.hpp"

#include <utility>

namespace rocerx::diagnose {
namespace {

using wire::Operation;

static_assert(std::has_unique_object_representations_v<FlowKey>);

void add_data(Traits& traits, const Headers& packet) {
    ++(packet.op.operation == Operation::write ? traits.writes : traits.sends);
    traits.payload.add(packet.payload_size);
    if (!packet.op.last) traits.path_mtu = packet.payload_size;
    if (packet.op.reth && packet.write_length()) {  // the key and address of an empty WRITE mean nothing
        traits.rkey.add(packet.rkey());
        traits.addresses.add(packet.address());
        traits.addresses.add(packet.address() + packet.write_length());
    }
    if (packet.op.first)
        traits.open_message = 0;
    else if (packet.psn() != traits.previous + 1)
        traits.open_message.reset();
    traits.previous = packet.psn();
    if (!traits.open_message) return;
    *traits.open_message += packet.payload_size;
    if (!packet.op.last) return;
    traits.message.add(*traits.open_message);
    traits.open_message.reset();
}

void add_headers(Traits& traits, const Headers& packet, std::uint64_t frame) {
    ++traits.opcodes[packet.opcode() & 31];
    traits.source_port.add(packet.source_port());
    traits.dscp.add(packet.traffic_class() >> 2);
    traits.pkey.add(packet.pkey());
    if (packet.op.transport == Transport::ud) traits.qkey.add(packet.qkey());
    if (packet.is_data()) add_data(traits, packet);
    if (packet.opcode() == wire::ack_opcode) {
        if (!traits.replies()) traits.first_ack = packet.psn();
        const unsigned kind = packet.syndrome() & 0x60;
        ++(kind == 0 ? traits.acks : kind == wire::syndrome::rnr ? traits.rnr_naks : traits.naks);
    }
    const Operation operation = packet.op.operation;
    if (operation == Operation::response || operation == Operation::cnp) return;
    traits.psn.add(packet.psn(), packet.op.transport == Transport::rc, frame);
    if (operation == Operation::read) traits.psn.lose_track();
}

}  // namespace

Flow* FlowSummary::find(const FlowKey& key, IcrcState icrc) {
    if (latest_ && latest_->key == key) return latest_;
    if (const auto known = index_.find(key); known != index_.end()) return latest_ = known->second;
    if (flows_.size() == max_flows || (icrc == IcrcState::wrong && doubtful_ == max_doubtful)) return nullptr;
    doubtful_ += icrc == IcrcState::wrong;
    return latest_ = index_[key] = &flows_.emplace_back(Flow{key});
}

void FlowSummary::add(const wire::Frame& frame, const Headers& packet, IcrcState icrc) {
    const Sender sender = packet.sender();
    Flow* flow = find({sender.ip, packet.destination_ip(), packet.qpn(), sender.qpn, sender.vlan,
                       packet.destination_port(), packet.opcode() & 0xe0U},
                      icrc);
    if (!flow) return void(++unlisted_);
    if (flow->packets == 0) flow->first_frame = frame.number, flow->first_time = flow->last_time = frame.time;
    if (std::exchange(flow->breaks, breaks_) != breaks_)
        flow->traits.psn.lose_track();
    else
        flow->longest_pause = std::max(flow->longest_pause, frame.time - flow->last_time);
    flow->first_time = std::min(flow->first_time, frame.time);
    flow->last_time = std::max(flow->last_time, frame.time);

    const bool wrong = icrc == IcrcState::wrong;
    if (flow->packets && flow->is_doubtful() && !wrong) flow->traits = {};
    if (!wrong || flow->is_doubtful())
        add_headers(flow->traits, packet, frame.number);
    else if (flow->traits.psn.is_next(packet.psn()))  // it was not lost
        flow->traits.psn.add(packet.psn(), false, frame.number);
    flow->bytes += packet.payload_size;
    flow->bad_icrc += wrong, flow->cut += icrc == IcrcState::cut_off, flow->ecn_marked += packet.ecn_marked();
    busiest_ = std::max(busiest_, ++flow->packets);
}

}  // namespace rocerx::diagnose
