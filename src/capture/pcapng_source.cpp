// pcapng. libpcap refuses a file whose interfaces differ in link type or snap length, as merged captures' do.
#include <fmt/core.h>

#include <algorithm>
#include <rocerx/error.hpp>
#include <vector>

#include "capture/pcapng.hpp"
#include "capture/source.hpp"
#include "wire/bytes.hpp"

namespace rocerx::capture {
namespace {

using namespace pcapng;

constexpr std::size_t max_block_size = 16 << 20, max_interfaces = 65536;

struct Interface {
    int link;
    std::uint32_t snap_length;
    std::uint64_t ticks_per_second = 1'000'000;
    std::int64_t offset_seconds = 0;

    Time time(std::uint64_t ticks) const {
        constexpr __int128 second = 1'000'000'000, latest = std::int64_t{1} << 62;
        return Time{std::clamp<__int128>(ticks * second / ticks_per_second + offset_seconds * second, 0, latest)};
    }
};

/// The top bit chooses between a power of ten and a power of two.
std::uint64_t ticks_per_second(std::uint8_t resolution) {
    std::uint64_t ticks = 1;
    for (int i = 0; i < (resolution & 0x7f); ++i)
        if (__builtin_mul_overflow(ticks, resolution & 0x80 ? 2 : 10, &ticks))
            throw Error{"an interface has an impossible timestamp resolution"};
    return ticks;
}

class PcapngSource final : public Source {
public:
    explicit PcapngSource(File file) : file_{std::move(file)} {}

    std::optional<Record> next() override {
        while (const auto type = read_block()) {
            if (type == packet_block) return packet(get<std::uint32_t>(0));
            if (type == old_packet_block) return packet(get<std::uint16_t>(0));
            if (type == simple_packet_block) return simple_packet();
            if (type == interface_block) add_interface();
            if (type == section_block) interfaces_.clear();
        }
        return std::nullopt;
    }

private:
    /// Reads the current block on up to its byte `end`; false at the end of the file.
    bool fill(std::size_t begin, std::size_t end) {
        if (block_.size() < end) block_.resize(end);
        const std::size_t got = std::fread(block_.data() + begin, 1, end - begin, file_.get());
        if (std::ferror(file_.get())) throw Error{"the file cannot be read"};
        ended_in_mid_record = got < end - begin && begin + got > 0;
        return got == end - begin;
    }

    std::optional<std::uint32_t> read_block() {
        if (!fill(0, block_overhead)) return std::nullopt;
        if (load<std::uint32_t>(0) == section_block) {
            big_endian_ = wire::load32(&block_[8]) == byte_order_mark;
            if (load<std::uint32_t>(8) != byte_order_mark) throw Error{"a section header has no byte-order mark"};
        }
        const auto size = load<std::uint32_t>(4);
        if (size < block_overhead || size % 4 || size > max_block_size)
            throw Error{fmt::format("a block has the impossible length {}", size)};
        if (!fill(block_overhead, size)) return std::nullopt;
        if (load<std::uint32_t>(size - 4) != size) throw Error{"a block's two length fields differ"};
        body_size_ = size - block_overhead;
        return load<std::uint32_t>(0);
    }

    template <class T>
    T load(std::size_t offset) const {
        const T value = wire::load_le<T>(&block_[offset]);
        return big_endian_ ? __builtin_bswap64(value) >> (64 - 8 * sizeof value) : value;
    }

    std::span<const std::uint8_t> body(std::size_t offset, std::size_t size) const {
        if (offset + size > body_size_) throw Error{"a block is shorter than its contents"};
        return {&block_[8 + offset], size};
    }

    template <class T>
    T get(std::size_t offset) const {
        return load<T>(body(offset, sizeof(T)).data() - block_.data());
    }

    void add_interface() {
        Interface interface { get<std::uint16_t>(0), get<std::uint32_t>(4) };
        for (std::size_t at = 8; at < body_size_; at += 4 + padded(get<std::uint16_t>(at + 2))) {
            const auto code = get<std::uint16_t>(at);
            if (code == resolution_option) interface.ticks_per_second = ticks_per_second(get<std::uint8_t>(at + 4));
            if (code == offset_option) interface.offset_seconds = get<std::uint64_t>(at + 4);
        }
        if (interfaces_.size() == max_interfaces) throw Error{"a section has more than 65536 interfaces"};
        interfaces_.push_back(interface);
        has_readable_link |= is_readable(interface.link);
    }

    const Interface& find_interface(std::uint32_t id) const {
        if (id >= interfaces_.size()) throw Error{fmt::format("a packet names the undeclared interface {}", id)};
        return interfaces_[id];
    }

    Record packet(std::uint32_t id) const {
        const Interface& from = find_interface(id);
        const std::uint64_t ticks = std::uint64_t{get<std::uint32_t>(4)} << 32 | get<std::uint32_t>(8);
        return {body(20, get<std::uint32_t>(12)), get<std::uint32_t>(16), from.link, from.time(ticks)};
    }

    Record simple_packet() const {
        const Interface& from = find_interface(0);
        const auto size = get<std::uint32_t>(0);
        return {body(4, from.snap_length ? std::min(size, from.snap_length) : size), size, from.link, {}};
    }

    File file_;
    std::vector<std::uint8_t> block_;
    std::size_t body_size_ = 0;
    bool big_endian_ = false;
    std::vector<Interface> interfaces_;
};

}  // namespace

std::unique_ptr<Source> open_pcapng(File file) { return std::make_unique<PcapngSource>(std::move(file)); }

}  // namespace rocerx::capture
