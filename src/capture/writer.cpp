// Written by hand because libpcap writes no pcapng, and reports no error from writing a pcap record.
#include "capture/writer.hpp"

#include <fmt/core.h>

#include <rocerx/error.hpp>

#include "capture/pcapng.hpp"
#include "capture/source.hpp"

namespace rocerx::capture {
namespace {

constexpr std::uint32_t section_size = 28, interface_size = 32;

template <class... Words>
void put_words(OutputFile& file, Words... values) {
    const std::uint32_t words[] = {static_cast<std::uint32_t>(values)...};
    file.put(words, sizeof words);
}

/// Zeros up to a multiple of 4, after `size` bytes.
void pad(OutputFile& file, std::size_t size) { file.put("\0\0", pcapng::padded(size) - size); }

std::uint64_t room_behind_header(std::uint64_t max_bytes) {
    if (max_bytes < section_size + interface_size)
        throw ConfigError{fmt::format("a limit of {} bytes leaves no room for a pcapng header", max_bytes)};
    return max_bytes - section_size - interface_size;
}

}  // namespace

PcapWriter::PcapWriter(const std::filesystem::path& file, Existing existing) : file_{file, existing} {
    constexpr std::uint32_t nanosecond_magic = 0xa1b23c4d, version = 4 << 16 | 2;
    put_words(file_, nanosecond_magic, version, 0, 0, max_record_size, link_type::ethernet);
}

void PcapWriter::write(std::span<const std::uint8_t> frame, Time time) {
    constexpr std::chrono::seconds second{1};
    put_words(file_, time / second, (time % second).count(), frame.size(), frame.size());
    file_.put(frame.data(), frame.size());
}

PcapngWriter::PcapngWriter(const std::filesystem::path& file, std::uint64_t max_bytes, Existing existing)
    : room_{room_behind_header(max_bytes)}, file_{file, existing} {
    using namespace pcapng;
    constexpr std::uint32_t version = 1, unknown_length = ~0U, nanoseconds = 9;
    put_words(file_, section_block, section_size, byte_order_mark, version, unknown_length, unknown_length,
              section_size);
    put_words(file_, interface_block, interface_size, link_type::ethernet, max_record_size, 1 << 16 | resolution_option,
              nanoseconds, 0, interface_size);
}

bool PcapngWriter::write(const wire::Frame& frame, std::string_view comment) {
    using namespace pcapng;
    constexpr std::size_t addresses_size = 12, fixed_size = 20, option_overhead = 8;
    comment = comment.substr(0, 0xffff);
    const bool retag = frame.stripped_tag && frame.size >= addresses_size;
    const std::size_t frame_size = frame.size + retag * wire::vlan_tag_size;
    const std::size_t size =
        block_overhead + fixed_size + padded(frame_size) + option_overhead + padded(comment.size());
    if (size > room_) return false;
    room_ -= size;

    put_words(file_, packet_block, size, 0, frame.time.count() >> 32, frame.time.count(), frame_size, frame_size);
    const std::size_t split = retag ? addresses_size : 0;
    file_.put(frame.data, split);
    if (retag) put_words(file_, __builtin_bswap32(std::uint32_t{wire::ether_type::vlan} << 16 | frame.stripped_tag));
    file_.put(frame.data + split, frame.size - split);
    pad(file_, frame_size);
    put_words(file_, comment.size() << 16 | comment_option);
    file_.put(comment.data(), comment.size());
    pad(file_, comment.size());
    put_words(file_, 0, size);
    return true;
}

}  // namespace rocerx::capture
