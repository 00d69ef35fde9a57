// The file formats behind a Reader.
#pragma once

#include <memory>
#include <optional>
#include <rocerx/buffer.hpp>
#include <span>

#include "capture/file.hpp"

namespace rocerx::capture {

inline constexpr std::size_t max_record_size = 262144;  ///< libpcap's and Wireshark's limit too

/// The numbers of tcpdump.org's list of link-layer header types.
namespace link_type {
inline constexpr int ethernet = 1, raw = 101, cooked = 113, ipv4 = 228, ipv6 = 229, cooked_v2 = 276;
}

constexpr bool is_readable(int link) {
    using namespace link_type;
    return link == ethernet || link == raw || link == cooked || link == ipv4 || link == ipv6 || link == cooked_v2;
}

/// A frame as the file has it.
struct Record {
    std::span<const std::uint8_t> bytes;
    std::uint32_t wire_size;
    int link;
    Time time;
};

class Source {
public:
    virtual ~Source() = default;
    /// Valid until the next call; empty at the end. Throws Error, without the file's name, for a damaged record.
    virtual std::optional<Record> next() = 0;

    std::string_view warning;  ///< to follow the file's name; may be empty
    bool ended_in_mid_record = false;
    bool has_readable_link = false;  ///< one of the interfaces declared so far has a link type that we read
};

std::unique_ptr<Source> open_pcap(File file);
std::unique_ptr<Source> open_pcapng(File file);
std::unique_ptr<Source> open_hex_dump(File file);

}  // namespace rocerx::capture
