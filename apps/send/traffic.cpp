#include "traffic.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <rocerx/error.hpp>

#include "traffic_pattern.hpp"
#include "traffic_route.hpp"

namespace rocerx::send {
namespace {

constexpr std::uint64_t max_message_size = std::uint64_t{1} << 31, default_packed_size = 920;
constexpr std::uint8_t congestion_experienced = 3;

bool places_by(const StreamConfig& stream, Placement placement) {
    return stream.layout() == Layout::slots && stream.placement == placement;
}

Immediates default_immediates(const StreamConfig& stream) {
    if (places_by(stream, Placement::immediate)) return Immediates::every;
    return stream.close_on_immediate ? Immediates::last : Immediates::none;
}

std::uint32_t default_size(const StreamConfig& stream) {
    if (stream.layout() == Layout::slots) return stream.message_size;
    return std::min<std::uint64_t>(stream.buffer_size, stream.rkey ? stream.path_mtu : default_packed_size);
}

std::uint64_t number(Numbering numbering, std::uint64_t overall, std::uint64_t in_acquisition) {
    return numbering == Numbering::count ? overall : numbering == Numbering::restart ? in_acquisition : 0;
}

}  // namespace

Traffic::Traffic(StreamConfig stream, const TrafficOptions& options, const PortConfig& port,
                 const kernels::Kernel& kernel)
    : stream_{std::move(stream)},
      kernel_{&kernel},
      route_{route_to(stream_, port, options)},
      marked_route_{route_},
      headers_{headers_for(stream_, port, options)},
      psn_{options.psn},
      counter_{options.counter},
      immediates_{options.immediates.value_or(default_immediates(stream_))},
      counts_in_payload_{places_by(stream_, Placement::counter)},
      mtu_{stream_.transport == Transport::ud ? wire::max_payload : stream_.path_mtu},
      strip_{counts_in_payload_ ? stream_.counter.strip : 0},
      bth_offset_{wire::ethernet_size + (route_.tag ? wire::vlan_tag_size : 0) +
                  (route_.source_ip.is_v4() ? wire::ipv4_size : wire::ipv6_size) + wire::udp_size} {
    if (stream_.transport == Transport::rc && psn_ != Numbering::count)
        throw ConfigError{fmt::format("stream '{}': RC needs a PSN that counts; leave out --psn", stream_.name)};
    marked_route_.traffic_class |= congestion_experienced;
    plan_rotation(options.sizes.empty() ? std::vector{default_size(stream_)} : options.sizes);
    plan_acquisition();
    cut_stencil();
}

void Traffic::plan_rotation(const std::vector<std::uint32_t>& sizes) {
    const std::uint64_t least = counts_in_payload_ ? std::uint64_t{stream_.counter.offset} + stream_.counter.width : 0;
    std::uint64_t most = stream_.transport == Transport::ud ? wire::max_payload : max_message_size;
    if (stream_.layout() == Layout::packed) most = std::min(most, stream_.buffer_size);
    for (const std::uint64_t size : sizes) {
        if (size + strip_ < least || size + strip_ > most)
            throw ConfigError{fmt::format("stream '{}': its messages take {} to {} bytes, so --size cannot be {}",
                                          stream_.name, least - std::min<std::uint64_t>(least, strip_), most - strip_,
                                          size)};
        steps_.push_back({std::uint32_t(size + strip_), rotation_packets_, rotation_bytes_});
        rotation_packets_ += packets_in(size + strip_);
        rotation_bytes_ += size;
    }
}

// A packed buffer takes the messages that fit. A WRITE window is filled to its end, by a shorter message if need be.
void Traffic::plan_acquisition() {
    if (stream_.layout() == Layout::slots) {
        messages_ = stream_.messages_per_buffer;
    } else if (rotation_bytes_ == 0) {
        messages_ = steps_.size();
    } else {
        const std::uint64_t rest = stream_.buffer_size % rotation_bytes_;
        const auto in_rest = [&](const Step& step) {
            return stream_.rkey ? step.bytes_before < rest : step.bytes_before + step.size <= rest;
        };
        messages_ = stream_.buffer_size / rotation_bytes_ * steps_.size() + std::ranges::count_if(steps_, in_rest);
    }
    packets_ = UINT64_MAX;  // until known, so that everything lies in the first acquisition
    const Position last = locate(first_packet(messages_ - 1));
    packets_ = last.packet + packets_in(last.message_size);
}

void Traffic::cut_stencil() {
    if (rotation_packets_ > 1 || stream_.rkey || counts_in_payload_ || immediates_ != Immediates::none) return;
    std::vector<std::uint8_t> room(max_frame_size() + 2 * kernels::slack);
    std::uint8_t* frame = room.data() + kernels::slack;
    stencil_.emplace(std::span{frame, build_in_full(frame, locate(0), false)}, Pattern{stream_.qpn, 0}, *kernel_);
}

std::uint64_t Traffic::packets_in(std::uint64_t message_size) const noexcept {
    return std::max<std::uint64_t>(1, (message_size + mtu_ - 1) / mtu_);
}

std::uint32_t Traffic::max_frame_size() const noexcept {
    const std::uint32_t payload = std::min(mtu_, std::ranges::max(steps_, {}, &Step::size).size);
    const unsigned extension = stream_.rkey                         ? wire::reth_size
                               : stream_.transport == Transport::ud ? wire::deth_size
                                                                    : 0;
    const unsigned immediate = immediates_ == Immediates::none ? 0 : wire::immediate_size;
    return bth_offset_ + wire::bth_size + extension + immediate + (payload + 3) / 4 * 4 + wire::icrc_size;
}

std::uint64_t Traffic::first_packet(std::uint64_t message) const noexcept {
    const std::uint64_t index = message % messages_;
    return message / messages_ * packets_ + index / steps_.size() * rotation_packets_ +
           steps_[index % steps_.size()].packets_before;
}

Position Traffic::locate(std::uint64_t packet) const noexcept {
    const std::uint64_t acquisition = packet / packets_, in_acquisition = packet % packets_;
    std::uint64_t rotation = in_acquisition, in_rotation = 0;
    auto step = steps_.begin();
    if (rotation_packets_ > 1) {
        rotation = in_acquisition / rotation_packets_, in_rotation = in_acquisition % rotation_packets_;
        step = std::ranges::upper_bound(steps_, in_rotation, {}, &Step::packets_before) - 1;
    }
    const std::uint64_t index = rotation * steps_.size() + (step - steps_.begin());
    const std::uint64_t buffer_offset = rotation * rotation_bytes_ + step->bytes_before;
    const std::uint32_t message_size =
        stream_.rkey ? std::min<std::uint64_t>(step->size, stream_.buffer_size - buffer_offset) : step->size;
    const std::uint32_t offset = (in_rotation - step->packets_before) * mtu_;
    return {.packet = packet,
            .message = acquisition * messages_ + index,
            .acquisition = acquisition,
            .packet_in_acquisition = in_acquisition,
            .message_in_acquisition = index,
            .buffer_offset = buffer_offset,
            .message_size = message_size,
            .offset = offset,
            .size = std::min(mtu_, message_size - offset)};
}

wire::Psn Traffic::psn(const Position& position) const noexcept {
    return wire::Psn{headers_.psn.value() + number(psn_, position.packet, position.packet_in_acquisition)};
}

std::uint8_t Traffic::opcode(const Position& position) const noexcept {
    const bool immediate = immediates_ == Immediates::every ||
                           (immediates_ == Immediates::last && position.message_in_acquisition + 1 == messages_);
    return wire::data_opcode(stream_.transport, stream_.rkey ? wire::Operation::write : wire::Operation::send,
                             position.first(), position.last(), immediate);
}

std::uint64_t Traffic::counter_field(const Position& position) const noexcept {
    const CounterField& field = stream_.counter;
    const std::uint64_t count = field.first + number(counter_, position.message, position.message_in_acquisition);
    return (count & UINT64_MAX >> (64 - field.bits.value_or(64))) << field.shift;
}

void Traffic::write_payload(std::span<std::uint8_t> payload, const Position& position) const noexcept {
    const Pattern pattern{stream_.qpn, position.message};
    if (!counts_in_payload_) return pattern.fill(payload, position.offset);

    const std::uint32_t header = std::min(position.size, strip_ - std::min(strip_, position.offset));
    std::fill_n(payload.begin(), header, 0);
    pattern.fill(payload.subspan(header), position.offset + header - strip_);
    if (!position.first()) return;
    const CounterField& field = stream_.counter;
    const std::uint64_t value = counter_field(position);
    for (unsigned byte = 0; byte < field.width; ++byte)
        payload[field.offset + (field.big_endian ? field.width - 1 - byte : byte)] = value >> 8 * byte;
}

std::uint32_t Traffic::build_in_full(std::uint8_t* out, const Position& position, bool ecn_marked) const noexcept {
    wire::Headers headers = headers_;
    headers.opcode = opcode(position);
    headers.psn = psn(position);
    headers.ack_requested =
        stream_.transport == Transport::rc && (position.last() || (position.packet + 1) % ack_interval == 0);
    if (stream_.rkey) {
        headers.address =
            stream_.address + position.acquisition % stream_.buffers * stream_.buffer_size + position.buffer_offset;
        headers.write_length = position.message_size;
    }
    if (immediates_ != Immediates::none) headers.immediate = counter_field(position);
    const std::span payload{out + bth_offset_ + wire::opcodes[headers.opcode].header_size, position.size};
    write_payload(payload, position);
    return wire::build(out, ecn_marked ? marked_route_ : route_, headers, payload, *kernel_);
}

std::uint32_t Traffic::build(std::uint8_t* out, std::uint64_t packet, bool ecn_marked) const noexcept {
    if (!stencil_ || ecn_marked) return build_in_full(out, locate(packet), ecn_marked);
    const wire::Psn next = psn({.packet = packet, .packet_in_acquisition = packet % packets_});
    return stencil_->stamp(out, next, Pattern{stream_.qpn, packet});
}

}  // namespace rocerx::send
