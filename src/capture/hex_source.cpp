// Frames pasted as text: dumps with an offset column (Wireshark, tcpdump, xxd, hexdump -C) and plain hex.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <rocerx/error.hpp>
#include <string>
#include <vector>

#include "capture/source.hpp"
#include "wire/frame.hpp"

namespace rocerx::capture {
namespace {

using Bytes = std::vector<std::uint8_t>;

constexpr std::size_t max_text_size = 4 << 20;
constexpr std::string_view unknown_format = "not a pcap file, a pcapng file or a hex dump";

struct Word {
    std::string_view text;
    std::size_t gap;  ///< characters since the word before

    /// Without a prefix of C or Verilog; empty if that leaves anything but hex digits.
    std::string_view digits() const {
        std::string_view rest = text;
        if (rest.starts_with("0x") || rest.starts_with("0X")) rest.remove_prefix(2);
        if (rest.starts_with('x')) rest.remove_prefix(1);  // of \x
        if (const auto base = rest.find("'h"); base != rest.npos) rest.remove_prefix(base + 2);
        return rest.find_first_not_of("0123456789abcdefABCDEF") == rest.npos ? rest : std::string_view{};
    }
    bool is_bytes() const { return !digits().empty() && digits().size() % 2 == 0; }
};

std::vector<Word> split(std::string_view text, std::string_view separators) {
    std::vector<Word> words;
    for (std::size_t end = 0, begin; (begin = text.find_first_not_of(separators, end)) != text.npos;) {
        const std::size_t gap = begin - end;
        end = std::min(text.find_first_of(separators, begin), text.size());
        words.push_back({text.substr(begin, end - begin), gap});
    }
    return words;
}

struct Line {
    std::string_view text;
    std::size_t number;
};

std::vector<Line> split_lines(std::string_view text) {
    std::vector<Line> lines;
    std::size_t number = 1;
    for (const Word& line : split(text, "\n")) lines.push_back({line.text, number += line.gap});
    return lines;
}

std::size_t hex_value(std::string_view digits) {
    std::size_t value = 0;
    std::from_chars(digits.begin(), digits.end(), value, 16);
    return value;
}

void append(Bytes& bytes, const Word& word) {
    const std::string_view digits = word.digits();
    for (std::size_t i = 0; i < digits.size(); i += 2) bytes.push_back(hex_value(digits.substr(i, 2)));
}

/// A line of a dump with an offset column.
struct Row {
    std::size_t offset;
    Bytes bytes;  ///< may run on into a text column that looks like hex; the next offset settles that
    bool marked;  ///< the offset is visibly not data
};

std::optional<Row> parse_row(std::string_view line) {
    const auto words = split(line, " \t\r");
    if (words.empty()) return std::nullopt;
    Word offset = words[0];
    const bool colon = offset.text.ends_with(':');
    if (colon) offset.text.remove_suffix(1);
    if (offset.digits().size() < (colon ? 1 : 3) || offset.digits().size() > 8) return std::nullopt;
    Row row{hex_value(offset.digits()), {}, colon || (words.size() > 2 && words[1].text.size() < offset.text.size())};
    for (std::size_t i = 1; i < words.size() && words[i].is_bytes() && (i == 1 || words[i].gap < 3); ++i)
        append(row.bytes, words[i]);
    return row;
}

/// Offset 0 starts a frame; lines of any other kind, such as tcpdump's summaries, are skipped.
std::vector<Bytes> parse_with_offsets(std::span<const Line> lines) {
    std::vector<Bytes> frames;
    std::size_t width = 0, last_offset = 0, total = 0;
    bool repeating = false;  // hexdump writes * for lines like the last
    for (const Line& line : lines) {
        repeating |= line.text.starts_with('*');
        const auto row = parse_row(line.text);
        if (!row || (row->bytes.empty() && !repeating)) continue;
        if (row->offset == 0) frames.emplace_back(), width = 0, last_offset = 0;
        if (frames.empty()) continue;
        Bytes& frame = frames.back();
        if (repeating && width == 0) width = frame.size();
        const bool has_line_to_repeat = width && width <= frame.size();
        for (; repeating && has_line_to_repeat && frame.size() < row->offset && total < max_text_size; ++total)
            frame.push_back(frame[frame.size() - width]);
        if (row->offset > frame.size() || (row->offset && row->offset <= last_offset))
            throw Error{fmt::format("line {} has offset {:#x}, but the lines before it end at {:#x}", line.number,
                                    row->offset, frame.size())};
        if (width == 0) width = row->offset;
        frame.resize(last_offset = row->offset);
        frame.insert(frame.end(), row->bytes.begin(), row->bytes.end());
        if (width && frame.size() > row->offset + width) frame.resize(row->offset + width);
        repeating = false;
    }
    return frames;
}

/// Without comments and the declaration around a C array.
std::string_view without_syntax(std::string_view line) {
    if (line.starts_with('@')) return {};  // an address for $readmemh
    for (std::string_view comment : {"//", "/*", "#", "--"}) line = line.substr(0, line.find(comment));
    if (const auto brace = line.find('{'); brace != line.npos) line.remove_prefix(brace + 1);
    return line;
}

/// Whether the bytes are one Ethernet frame that holds a whole IP packet.
bool is_whole_frame(const Bytes& bytes) {
    const auto link = wire::parse_link({bytes.data(), static_cast<std::uint32_t>(bytes.size())});
    if (!link || bytes.size() < link->offset + wire::ipv4_size) return false;
    const std::size_t left = bytes.size() - link->offset;
    if (link->type == wire::ether_type::ipv4) return wire::load16(&bytes[link->offset + 2]) <= left;
    return link->type == wire::ether_type::ipv6 && wire::ipv6_size + wire::load16(&bytes[link->offset + 4]) <= left;
}

/// One frame, unless each line is a frame by itself.
std::vector<Bytes> parse_plain(std::span<const Line> lines, bool reverse_words) {
    std::vector<Bytes> rows;
    for (const Line& line : lines) {
        Bytes row;
        for (const Word& word : split(without_syntax(line.text), " \t\r,;:_-\"\\}[]")) {
            if (!word.is_bytes())
                throw Error{fmt::format("{}: line {} has '{:.20}' where pairs of hex digits should be", unknown_format,
                                        line.number, word.text)};
            append(row, word);
            if (reverse_words) std::reverse(row.end() - word.digits().size() / 2, row.end());
        }
        if (!row.empty()) rows.push_back(std::move(row));
    }
    if (std::ranges::all_of(rows, is_whole_frame)) return rows;
    Bytes frame;
    for (const Bytes& row : rows) frame.insert(frame.end(), row.begin(), row.end());
    return {frame};
}

/// As ASCII, also from UTF-16, and with a web page's no-break spaces as spaces.
std::string read_text(std::FILE* file) {
    std::string text;
    for (std::size_t size = 0; size <= max_text_size; ++size) {
        const int next = std::fgetc(file);
        if (next == EOF) return text;
        if (next && next < ' ' && !std::isspace(next)) throw Error{std::string{unknown_format}};
        if (next == 0xa0) text += ' ';
        if (next && next < 0x80) text += static_cast<char>(next);
    }
    throw Error{fmt::format("{} of at most {} MiB", unknown_format, max_text_size >> 20)};
}

class HexSource final : public Source {
public:
    explicit HexSource(std::string_view text) {
        const auto lines = split_lines(text);
        const bool has_offsets = std::ranges::any_of(lines, [](const Line& line) {
            const auto row = parse_row(line.text);
            return row && row->marked && row->offset == 0 && row->bytes.size() >= 4;
        });
        frames_ = has_offsets ? parse_with_offsets(lines) : parse_plain(lines, false);
        if (frames_.empty()) throw Error{"the file is empty"};
        if (!has_offsets && !is_whole_frame(frames_.front())) try_bus_order(lines);
        has_readable_link = true;
    }

    std::optional<Record> next() override {
        if (next_ == frames_.size()) return std::nullopt;
        constexpr std::uint64_t preamble = 0x55555555555555d5;  // as a simulated PHY interface shows it
        std::span<const std::uint8_t> bytes = frames_[next_++];
        if (bytes.size() > 8 && wire::load64(bytes.data()) << 8 == preamble << 8) bytes = bytes.subspan(8);
        return Record{bytes, static_cast<std::uint32_t>(bytes.size()),
                      starts_at_ip(bytes) ? link_type::raw : link_type::ethernet};
    }

private:
    /// A simulator prints the word on an AXI-Stream or XGMII bus with its first byte on the right.
    void try_bus_order(std::span<const Line> lines) {
        auto reversed = parse_plain(lines, true);
        if (!is_whole_frame(reversed.front())) return;
        frames_ = std::move(reversed);
        warning = "is a frame only with each word read from right to left, as on a bus, so it was read that way";
    }

    /// As `tcpdump -x` prints it.
    static bool starts_at_ip(std::span<const std::uint8_t> bytes) {
        if (bytes.size() < wire::ipv6_size) return false;
        if (bytes[0] == 0x45) return bytes[9] == wire::udp_protocol;  // as a MAC address it would be multicast
        return bytes[0] >> 4 == 6 && bytes[6] == wire::udp_protocol &&
               wire::ipv6_size + wire::load16(&bytes[4]) == bytes.size();
    }

    std::vector<Bytes> frames_;
    std::size_t next_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_hex_dump(File file) { return std::make_unique<HexSource>(read_text(file.get())); }

}  // namespace rocerx::capture
