// What a well-behaved sender emits for one stream. Any packet can be built at any time from its number alone.
#pragma once

#include <optional>
#include <rocerx/config.hpp>
#include <vector>

#include "traffic_stencil.hpp"
#include "wire/builder.hpp"

namespace rocerx::send {

/// How a PSN or a message counter goes on. `restart` begins again with each acquisition.
enum class Numbering : std::uint8_t { count, restart, constant };

/// Which messages carry an immediate. `last` is the last of each acquisition.
enum class Immediates : std::uint8_t { none, every, last };

/// What a stream's configuration leaves open. Whatever is unset follows from the stream and its port.
struct TrafficOptions {
    std::vector<std::uint32_t> sizes;  ///< of the messages, in rotation
    std::optional<Immediates> immediates;
    Numbering psn = Numbering::count, counter = Numbering::count;
    std::optional<std::uint32_t> first_psn;
    bool unpadded = false;

    bool ipv6 = false;
    std::optional<IpAddress> source_ip, destination_ip;
    std::optional<MacAddress> source_mac, destination_mac;
    std::optional<std::uint16_t> vlan;
    std::uint8_t dscp = 0;
    bool ecn_capable = false;
};

/// Where a packet lies in the traffic. All numbers count from 0.
struct Position {
    std::uint64_t packet, message, acquisition;
    std::uint64_t packet_in_acquisition, message_in_acquisition;
    std::uint64_t buffer_offset;  ///< of the message
    std::uint32_t message_size;   ///< on the wire, so with any application header
    std::uint32_t offset, size;   ///< of the packet's payload in the message

    bool first() const noexcept { return offset == 0; }
    bool last() const noexcept { return offset + size == message_size; }
};

/// An acquisition fills one buffer of the stream.
class Traffic {
public:
    /// RC asks for an ACK at the end of each message, and at least this often.
    static constexpr unsigned ack_interval = 16;

    /// `stream` is valid. Throws ConfigError for options that it cannot be sent with.
    explicit Traffic(StreamConfig stream, const TrafficOptions& options = {}, const PortConfig& port = {},
                     const kernels::Kernel& kernel = kernels::choose());

    const StreamConfig& stream() const noexcept { return stream_; }
    const wire::Route& route() const noexcept { return route_; }
    /// The sender's own QPN, where replies come.
    std::uint32_t source_qpn() const noexcept { return headers_.source_qpn; }
    std::uint64_t messages_per_acquisition() const noexcept { return messages_; }
    std::uint64_t packets_per_acquisition() const noexcept { return packets_; }
    /// No frame is longer.
    std::uint32_t max_frame_size() const noexcept;

    /// The number of the message's first packet.
    std::uint64_t first_packet(std::uint64_t message) const noexcept;
    Position locate(std::uint64_t packet) const noexcept;
    wire::Psn psn(const Position& position) const noexcept;

    /// Writes a packet's frame and returns its size. `out` needs kernels::slack on either side.
    std::uint32_t build(std::uint8_t* out, std::uint64_t packet, bool ecn_marked = false) const noexcept;

private:
    /// One message of the rotation of sizes, with what precedes it there.
    struct Step {
        std::uint32_t size;
        std::uint64_t packets_before, bytes_before;
    };

    void plan_rotation(const std::vector<std::uint32_t>& sizes);
    void plan_acquisition();
    void cut_stencil();
    std::uint64_t packets_in(std::uint64_t message_size) const noexcept;
    std::uint8_t opcode(const Position& position) const noexcept;
    std::uint64_t counter_field(const Position& position) const noexcept;
    void write_payload(std::span<std::uint8_t> payload, const Position& position) const noexcept;
    std::uint32_t build_in_full(std::uint8_t* out, const Position& position, bool ecn_marked) const noexcept;

    StreamConfig stream_;
    const kernels::Kernel* kernel_;
    wire::Route route_, marked_route_;
    wire::Headers headers_;
    Numbering psn_, counter_;
    Immediates immediates_;
    bool counts_in_payload_;
    std::uint32_t mtu_, strip_, bth_offset_;
    std::vector<Step> steps_;
    std::uint64_t rotation_packets_ = 0, rotation_bytes_ = 0;
    std::uint64_t messages_ = 0, packets_ = 0;  ///< of an acquisition
    std::optional<Stencil> stencil_;
};

}  // namespace rocerx::send
