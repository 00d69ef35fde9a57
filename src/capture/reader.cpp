#include "capture/reader.hpp"

#include <fmt/core.h>
#include <pcap/pcap.h>
#include <poll.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <rocerx/error.hpp>

#include "capture/pcapng.hpp"
#include "capture/source.hpp"
#include "kernels/kernel.hpp"

namespace rocerx::capture {
namespace {

/// A burst ends early at this many bytes, so that it is still in the cache when it is used.
constexpr std::size_t burst_bytes = 128 << 10;

bool is_pcap(std::uint32_t magic) {
    constexpr std::uint32_t known[] = {0xa1b2c3d4, 0xa1b23c4d, 0xa1b2cd34};
    return std::ranges::any_of(known, [=](auto one) { return magic == one || __builtin_bswap32(magic) == one; });
}

File open_file(const std::filesystem::path& path) {
    File file{path == "-" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rbe")};
    if (!file) throw Error{std::strerror(errno)};
    return file;
}

File unzipped(const File& file) {
    if (lseek(fileno(file.get()), 0, SEEK_SET) != 0) throw Error{"it is gzipped; pass it through zcat"};
    const cookie_io_functions_t calls{
        .read = [](void* from, char* to, std::size_t size) -> ssize_t { return gzread(gzFile(from), to, size); },
        .close = [](void* from) { return gzclose(gzFile(from)); }};
    gzFile stream = gzdopen(dup(fileno(file.get())), "rb");
    File plain{stream ? fopencookie(stream, "r", calls) : nullptr};
    if (!plain) throw Error{std::strerror(errno)};
    return plain;
}

/// The first four bytes, which glibc lets us put back also into a pipe.
std::uint32_t peek_magic(const File& file) {
    std::uint8_t start[4]{};
    std::size_t got = std::fread(start, 1, sizeof start, file.get());
    if (std::ferror(file.get())) throw Error{std::strerror(errno)};
    while (got > 0) std::ungetc(start[--got], file.get());
    return wire::load32(start);
}

std::unique_ptr<Source> open_source(File file) {
    constexpr std::uint32_t gzip_magic = 0x1f8b;
    if (peek_magic(file) >> 16 == gzip_magic) file = unzipped(file);
    const std::uint32_t magic = peek_magic(file);
    if (magic == pcapng::section_block) return open_pcapng(std::move(file));
    return is_pcap(magic) ? open_pcap(std::move(file)) : open_hex_dump(std::move(file));
}

/// Writes the record as an Ethernet frame and returns its end. What the link header lacks is zero.
std::uint8_t* to_ethernet(const Record& record, std::uint8_t* out) {
    std::span<const std::uint8_t> bytes = record.bytes;
    if (record.link == link_type::ethernet) return std::copy_n(bytes.data(), bytes.size(), out);
    std::fill_n(out, wire::ethernet_size, 0);
    const auto take_cooked = [&](std::size_t size, std::size_t address_at, std::size_t type_at) {
        if (bytes.size() < size) return false;
        std::copy_n(&bytes[address_at], 6, out + 6);
        std::copy_n(&bytes[type_at], 2, out + 12);
        bytes = bytes.subspan(size);
        return true;
    };
    if (record.link == link_type::cooked) {
        if (!take_cooked(16, 6, 14)) return out;
    } else if (record.link == link_type::cooked_v2) {
        if (!take_cooked(20, 12, 0)) return out;
    } else if (is_readable(record.link) && !bytes.empty()) {
        wire::store16(out + 12, bytes[0] >> 4 == 6 ? wire::ether_type::ipv6 : wire::ether_type::ipv4);
    }
    return std::copy_n(bytes.data(), bytes.size(), out + wire::ethernet_size);
}

}  // namespace

class Reader::Implementation {
public:
    explicit Implementation(const std::filesystem::path& file) : name_{file.string()} {
        try {
            File opened = open_file(file);
            std::setvbuf(opened.get(), file_buffer_.data(), _IOFBF, file_buffer_.size());
            if (lseek(fileno(opened.get()), 0, SEEK_CUR) < 0) pipe_ = fileno(opened.get());
            source_ = open_source(std::move(opened));
        } catch (const Error& error) {
            throw Error{fmt::format("cannot read {}: {}", name_, error.what())};
        }
    }

    std::span<const wire::Frame> next() {
        burst_.clear();
        try {
            if (!ended_) fill_burst();
        } catch (const Error& error) {
            ended_ = true;
            failure_ = fmt::format("cannot read frame {} of {}: {}", frames_ + 1, name_, error.what());
        }
        if (burst_.empty() && !failure_.empty()) throw Error{failure_};
        return burst_;
    }

    std::vector<std::string> warnings() const {
        std::vector<std::string> lines;
        if (!source_->warning.empty()) lines.push_back(fmt::format("{} {}", name_, source_->warning));
        if (source_->ended_in_mid_record)
            lines.push_back(
                fmt::format("{} ends in mid-record; the {} whole frames before that were read", name_, frames_));
        if (snapped_)
            lines.push_back(
                fmt::format("{} frames of {} were cut to {} bytes by the capture's snap length, not by their "
                            "sender; `tcpdump -s 0` keeps whole frames",
                            snapped_, name_, snap_length_));
        if (foreign_)
            lines.push_back(fmt::format("{} frames of {} have a link type that cannot hold RoCEv2", foreign_, name_));
        return lines;
    }

private:
    void fill_burst() {
        std::uint8_t* const begin = arena_.data() + kernels::slack;
        for (std::uint8_t* at = begin; burst_.size() < max_burst && at < begin + burst_bytes;) {
            const auto record = source_->next();
            ended_ = !record;
            if (!record) return;
            check(*record);
            std::uint8_t* const end = to_ethernet(*record, at);
            burst_.push_back({at, static_cast<std::uint32_t>(end - at), 0, ++frames_, record->time});
            at = end;
            if (pollfd more{pipe_, POLLIN}; pipe_ >= 0 && poll(&more, 1, 0) == 0) return;
        }
    }

    void check(const Record& record) {
        if (record.bytes.size() > max_record_size)
            throw Error{fmt::format("it is longer than {} bytes", max_record_size)};
        if (!source_->has_readable_link)
            throw Error{fmt::format("its link type is {}, and only Ethernet, Linux cooked and raw IP can be read",
                                    pcap_datalink_val_to_description_or_dlt(record.link))};
        foreign_ += !is_readable(record.link);
        if (record.bytes.size() < record.wire_size) ++snapped_, snap_length_ = record.bytes.size();
    }

    std::string name_, failure_;
    std::vector<char> file_buffer_ = std::vector<char>(burst_bytes);
    std::unique_ptr<Source> source_;
    std::vector<std::uint8_t> arena_ =
        std::vector<std::uint8_t>(burst_bytes + wire::ethernet_size + max_record_size + 2 * kernels::slack);
    std::vector<wire::Frame> burst_;
    std::uint64_t frames_ = 0, snapped_ = 0, snap_length_ = 0, foreign_ = 0;
    int pipe_ = -1;  ///< the descriptor, if the next frame may be long in coming
    bool ended_ = false;
};

Reader::Reader(const std::filesystem::path& file) : implementation_{std::make_unique<Implementation>(file)} {}
Reader::~Reader() = default;
std::span<const wire::Frame> Reader::next() { return implementation_->next(); }
std::vector<std::string> Reader::warnings() const { return implementation_->warnings(); }

}  // namespace rocerx::capture
