// Written by hand because libpcap writes no pcapng, and reports no error from writing a pcap record.
#include "capture/writer.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <rocerx/error.hpp>
#include <vector>

#include "capture/pcapng.hpp"
#include "capture/source.hpp"

namespace rocerx::capture {

class OutputFile {
public:
    OutputFile(const std::filesystem::path& path, Existing existing) : name_{path.string()} {
        std::error_code unknown;
        const bool exclusive = existing == Existing::refuse && !std::filesystem::is_other(path, unknown);
        file_.reset(std::fopen(path.c_str(), exclusive ? "wbxe" : "wbe"));
        if (!file_ && errno == EEXIST) throw Error{fmt::format("{} exists already and is left as it is", name_)};
        if (!file_) fail();
        std::setvbuf(file_.get(), buffer_.data(), _IOFBF, buffer_.size());
    }

    void put(const void* data, std::size_t size) {
        if (size && std::fwrite(data, size, 1, file_.get()) != 1) fail();
    }

    template <class... Words>
    void put_words(Words... values) {
        const std::uint32_t words[] = {static_cast<std::uint32_t>(values)...};
        put(words, sizeof words);
    }

    /// Zeros up to a multiple of 4, after `size` bytes.
    void pad(std::size_t size) { put("\0\0", pcapng::padded(size) - size); }

    void flush() {
        if (std::fflush(file_.get()) != 0) fail();
    }

private:
    [[noreturn]] void fail() const { throw Error{fmt::format("cannot write {}: {}", name_, std::strerror(errno))}; }

    std::string name_;
    std::vector<char> buffer_ = std::vector<char>(256 << 10);
    File file_;
};

PcapWriter::PcapWriter(const std::filesystem::path& file, Existing existing)
    : file_{std::make_unique<OutputFile>(file, existing)} {
    constexpr std::uint32_t nanosecond_magic = 0xa1b23c4d, version = 4 << 16 | 2;
    file_->put_words(nanosecond_magic, version, 0, 0, max_record_size, link_type::ethernet);
}

PcapWriter::~PcapWriter() = default;

void PcapWriter::write(std::span<const std::uint8_t> frame, Time time) {
    constexpr std::chrono::seconds second{1};
    file_->put_words(time / second, (time % second).count(), frame.size(), frame.size());
    file_->put(frame.data(), frame.size());
}

void PcapWriter::flush() { file_->flush(); }

PcapngWriter::PcapngWriter(const std::filesystem::path& file, std::uint64_t max_bytes, Existing existing) {
    using namespace pcapng;
    constexpr std::uint32_t section_size = 28, interface_size = 32, version = 1, unknown_length = ~0U, nanoseconds = 9;
    if (max_bytes < section_size + interface_size)
        throw ConfigError{fmt::format("a limit of {} bytes leaves no room for a pcapng header", max_bytes)};
    room_ = max_bytes - section_size - interface_size;
    file_ = std::make_unique<OutputFile>(file, existing);
    file_->put_words(section_block, section_size, byte_order_mark, version, unknown_length, unknown_length,
                     section_size);
    file_->put_words(interface_block, interface_size, link_type::ethernet, max_record_size, 1 << 16 | resolution_option,
                     nanoseconds, 0, interface_size);
}

PcapngWriter::~PcapngWriter() = default;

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

    file_->put_words(packet_block, size, 0, frame.time.count() >> 32, frame.time.count(), frame_size, frame_size);
    const std::size_t split = retag ? addresses_size : 0;
    file_->put(frame.data, split);
    if (retag) file_->put_words(__builtin_bswap32(std::uint32_t{wire::ether_type::vlan} << 16 | frame.stripped_tag));
    file_->put(frame.data + split, frame.size - split);
    file_->pad(frame_size);
    file_->put_words(comment.size() << 16 | comment_option);
    file_->put(comment.data(), comment.size());
    file_->pad(comment.size());
    file_->put_words(0, size);
    return true;
}

void PcapngWriter::flush() { file_->flush(); }

}  // namespace rocerx::capture
