// A pipeline as plain values. docs/configuration.md gives the YAML form.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <rocerx/address.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rocerx {

inline constexpr std::uint16_t roce_udp_port = 4791;

enum class Transport : std::uint8_t { ud, uc, rc };

/// What picks a message's slot.
enum class Placement : std::uint8_t { psn, arrival, immediate, counter };

/// How a buffer is filled: equal slots, messages of any length back to back, or at the addresses of RDMA WRITEs.
enum class Layout : std::uint8_t { slots, packed, region };

constexpr std::string_view name(Layout layout) {
    constexpr std::string_view names[] = {"slots", "packed", "region"};
    return names[static_cast<std::size_t>(layout)];
}

/// What becomes of a packet with a wrong ICRC. `flag` delivers it and marks the buffer.
enum class IcrcPolicy : std::uint8_t { drop, flag, off };

/// Where the sender counts its messages: in the immediate, or in each message's first packet.
struct CounterField {
    std::uint32_t offset = 0;  ///< of the field in the payload
    std::uint32_t width = 4;   ///< bytes, 1 to 8
    bool big_endian = true;
    std::uint32_t shift = 0;            ///< low bits of the field that are not part of the count
    std::optional<std::uint32_t> bits;  ///< bits that count, 8 or more; default: all above `shift`
    std::uint64_t first = 0;            ///< the count of an acquisition's first message
    std::uint32_t strip = 0;            ///< bytes of application header to leave out, ahead of `message_size` bytes
};

/// How a stream answers ECN marks as a DCQCN notification point.
struct CnpConfig {
    std::chrono::nanoseconds min_interval = std::chrono::microseconds{4};
    std::uint8_t dscp = 48;
    std::uint8_t vlan_priority = 6;
};

/// One queue pair and its buffers.
struct StreamConfig {
    std::string name;
    std::string port;  ///< a port's name; empty: the first
    Transport transport = Transport::ud;
    std::uint32_t qpn = 0;
    std::uint32_t qkey = 0;  ///< UD only

    std::uint64_t message_size = 0;  ///< with `messages_per_buffer`: a buffer of equal slots
    std::uint64_t messages_per_buffer = 0;
    Placement placement = Placement::psn;  ///< slots only
    CounterField counter;                  ///< `immediate` uses only its shift, bits and first
    std::uint64_t buffer_size = 0;         ///< instead of slots: packed messages or, with `rkey`, a WRITE window
    std::optional<std::uint32_t> rkey;
    std::uint64_t address = 0;        ///< where the sender sees `buffers` x `buffer_size` bytes
    bool close_on_immediate = false;  ///< a WRITE with an immediate ends its buffer
    std::uint32_t buffers = 4;
    /// The application's own memory, one span of buffer_bytes() for each buffer, at any alignment. It must outlive
    /// the receiver and every held buffer. Empty: the receiver maps its own.
    std::vector<std::span<std::byte>> memory;

    std::optional<std::uint32_t> first_psn;                      ///< of slot 0; unset: the first one seen
    std::chrono::nanoseconds timeout = std::chrono::seconds{1};  ///< silence that delivers a partial buffer
    std::uint32_t reorder_window = 64;                           ///< packets
    std::optional<std::chrono::nanoseconds> acquisition_gap;     ///< a pause this long lies between acquisitions

    std::uint16_t pkey = 0xffff;
    std::optional<std::uint16_t> vlan;  ///< an ID or `untagged`
    bool any_vlan = false;              ///< take every VLAN, instead of staying with the first sender's
    std::optional<IpAddress> source_ip;
    std::optional<std::uint32_t> source_qpn;       ///< UD only
    std::optional<std::uint16_t> source_udp_port;  ///< steers the flow to its lcore's queue; not a filter
    std::optional<IpAddress> multicast_group;      ///< UD only: also receive this group

    std::optional<std::uint32_t> peer_qpn;  ///< where ACKs and CNPs go
    std::uint32_t path_mtu = 4096;          ///< UC and RC: payload bytes per packet
    std::uint8_t rnr_timer = 14;            ///< RC: the wait that an RNR NAK asks for, as its 5-bit code (1.28 ms)
    std::optional<CnpConfig> cnp;           ///< unset: ECN marks are only counted

    IcrcPolicy icrc = IcrcPolicy::drop;
    std::vector<unsigned> lcores;  ///< the first polls, the others share its ICRC and copy work; empty: any one

    Layout layout() const noexcept { return rkey ? Layout::region : buffer_size ? Layout::packed : Layout::slots; }
    std::uint64_t buffer_bytes() const noexcept {
        return buffer_size ? buffer_size : message_size * messages_per_buffer;
    }
};

/// One Ethernet port.
struct PortConfig {
    std::string name;
    std::string device;                      ///< a PCI address or a virtual device's name; empty: the EAL's only port
    std::vector<IpAddress> ip;               ///< our addresses; empty: take any destination and answer no ARP
    std::uint16_t udp_port = roce_udp_port;  ///< 0: any
    std::uint32_t rx_descriptors = 4096;
    std::optional<std::uint32_t> mtu;  ///< unset: what the streams need; never lowered
    bool hardware_timestamps = false;
    std::chrono::nanoseconds announce_interval = std::chrono::seconds{30};  ///< 0: never
};

/// A whole pipeline.
struct Config {
    std::vector<std::string> eal;
    std::vector<PortConfig> ports;  ///< empty: the EAL's only port
    std::vector<StreamConfig> streams;
    std::string kernel;                      ///< forces an ICRC and copy kernel; empty: the fastest
    std::chrono::nanoseconds idle_sleep{0};  ///< how long an idle lcore sleeps between polls; 0: it spins
};

/// Reads and validates a YAML file. Throws ConfigError with the file, the line and the fix. Any thread.
Config load_config(const std::filesystem::path& file);

/// The same for YAML text; `origin` names it in messages.
Config parse_config(std::string_view yaml, std::string_view origin = "<text>");

/// Checks a configuration made in code; Receiver calls it. Throws ConfigError. Any thread.
void validate(const Config& config);

}  // namespace rocerx
