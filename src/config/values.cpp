#include "config/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iterator>
#include <sstream>

#include "config/text.hpp"

namespace rocerx::config {
namespace {

using Kind = Node::Kind;

constexpr std::size_t max_name_bytes = 200;  // leaves room for a file's number and suffix in NAME_MAX
constexpr double max_exact_double = 0x1p53;

const std::string& scalar(const Node& node) {
    if (node.kind == Kind::null) refuse(node, "no value; give one or remove the key");
    if (!node.is_scalar()) refuse(node, "takes a single value, not a list or a map; check the indentation");
    return node.text;
}

/// A number's text in lower case, without the sign and separators that YAML allows.
std::string digits_of(const Node& node) {
    auto digits = lower_case(scalar(node));
    std::erase(digits, '_');
    digits.erase(digits.find_last_not_of(' ') + 1).erase(0, digits.find_first_not_of(" +"));
    const auto significant = std::min(digits.find_first_not_of('0'), digits.size());
    const auto end = std::min(digits.find_first_not_of("0123456789"), digits.size());
    if (significant > 0 && end > significant + 1)
        refuse(node, fmt::format("{} is ambiguous: a leading zero may mean octal; write it without the zero for "
                                 "decimal, after 0x for hex or after 0o for octal",
                                 quote(node.text)));
    return digits;
}

template <class Number>
std::optional<Number> parse_all(std::string_view text, auto format) {
    Number number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, format);
    return error == std::errc{} && end == text.data() + text.size() ? std::optional{number} : std::nullopt;
}

std::optional<std::uint64_t> parse_whole(std::string_view digits) {
    for (const auto& [prefix, base] : {std::pair{"0x", 16}, {"0o", 8}, {"0b", 2}})
        if (digits.starts_with(prefix)) return parse_all<std::uint64_t>(digits.substr(2), base);
    if (const auto whole = parse_all<std::uint64_t>(digits, 10)) return whole;
    // 1e6 and 920.0 are whole numbers, but 1.000 is a thousand to some.
    const auto real = parse_all<double>(digits, std::chars_format::general);
    if (!real || !(*real >= 0 && *real < max_exact_double) || std::trunc(*real) != *real || digits.ends_with(".000"))
        return std::nullopt;
    return static_cast<std::uint64_t>(*real);
}

/// Takes a binary unit off the end of a size, and returns its power of two.
unsigned take_unit(std::string& digits) {
    for (const auto& [unit, shift] : {std::pair{"kib", 10U}, {"mib", 20U}, {"gib", 30U}}) {
        if (!digits.ends_with(unit)) continue;
        digits.resize(digits.size() - 3);
        digits.erase(digits.find_last_not_of(' ') + 1);
        return shift;
    }
    return 0;
}

}  // namespace

void refuse(const Node& node, std::string_view message) {
    throw Fault{node.line, node.key.empty() ? std::string{message} : fmt::format("{}: {}", node.key, message)};
}

bool is_word(const Node& node, std::string_view word) { return node.is_scalar() && lower_case(node.text) == word; }

std::uint64_t Integer::read(const Node& node) const {
    auto digits = digits_of(node);
    const unsigned shift = style == bytes ? take_unit(digits) : 0;
    const auto value = parse_whole(digits);
    if (value && *value <= max >> shift && *value << shift >= min) return *value << shift;
    const auto range = fmt::format("from {} to {}", show(min).text, show(max).text);
    if (value) refuse(node, fmt::format("{} is out of range; use a number {}", quote(node.text), range));
    refuse(node, fmt::format("{} is not a whole number {}; write plain digits, or hex after 0x{}", quote(node.text),
                             range, style == bytes ? ", with no unit but KiB, MiB or GiB" : ""));
}

Node Integer::show(std::uint64_t value) const {
    return plain(style == hex && value > 9 ? fmt::format("{:#x}", value) : std::to_string(value));
}

std::chrono::nanoseconds Duration::read(const Node& node) const {
    const auto digits = digits_of(node);
    const auto whole = parse_whole(digits);
    const auto count = whole ? static_cast<double>(*whole) : parse_all<double>(digits, std::chars_format::general);
    const double nanoseconds = count ? std::round(*count * static_cast<double>(unit.count())) : NAN;
    if (!(nanoseconds >= static_cast<double>(min.count()) && nanoseconds <= static_cast<double>(max.count())))
        refuse(node, fmt::format("{} is not a number from {} to {}; write it like 5 or 0.5, without a unit",
                                 quote(node.text), show(min).text, show(max).text));
    return std::chrono::nanoseconds{static_cast<std::int64_t>(nanoseconds)};
}

Node Duration::show(std::chrono::nanoseconds value) const {
    auto text = fmt::format("{:.9f}", static_cast<double>(value.count()) / static_cast<double>(unit.count()));
    text.erase(text.find_last_not_of('0') + 1);
    if (text.ends_with('.')) text.pop_back();
    return plain(text);
}

bool Flag::read(const Node& node) const {
    for (const auto* word : {"true", "yes", "on", "1"})
        if (is_word(node, word)) return true;
    for (const auto* word : {"false", "no", "off", "0"})
        if (is_word(node, word)) return false;
    refuse(node, fmt::format("{} is not true or false; use one of those", quote(scalar(node))));
}

std::string Text::read(const Node& node) const {
    if (!is_printable(scalar(node)))
        refuse(node, fmt::format("{} has a control character or is not UTF-8; look for an unclosed quote, and save "
                                 "the file as UTF-8",
                                 quote(node.text)));
    // The parser lets a quote that is never closed run to the end of the file, whose last line break becomes a space.
    if (node.text.ends_with(' '))
        refuse(node, fmt::format("{} ends in a space or lacks its closing quote; mend that", quote(node.text)));
    return node.text;
}

std::string Name::read(const Node& node) const {
    auto name = Text::read(node);
    if (name.empty() || name.size() > max_name_bytes || name.starts_with('.') || name.find('/') != name.npos)
        refuse(node, fmt::format("{} cannot name a file; use 1 to {} bytes, without '/' or a leading '.'", quote(name),
                                 max_name_bytes));
    return name;
}

IpAddress Address::read(const Node& node) const {
    const auto address = IpAddress::parse(scalar(node));
    if (!address)
        refuse(node, fmt::format("{} is not an IP address; write it like 192.0.2.1 or \"2001:db8::1\", without a "
                                 "prefix length or leading zeros",
                                 quote(node.text)));
    if (address->is_multicast() != multicast)
        refuse(node, fmt::format(fmt::runtime(multicast ? "{} is not a multicast address; use one like 239.1.1.1"
                                                        : "{} is a multicast address; give it as a stream's "
                                                          "'multicast_group'"),
                                 quote(node.text)));
    return *address;
}

std::size_t Words::index(const Node& node) const {
    auto word = lower_case(scalar(node));
    if (word == "false") word = "off";  // what a YAML 1.1 tool makes of `off`
    const auto found = std::ranges::find(words, word);
    if (found == words.end()) refuse(node, fmt::format("{} is unknown; {}", quote(node.text), suggest(word, words)));
    return found - words.begin();
}

Node Words::word(std::size_t index) const {
    return index < words.size() ? plain(words[index]) : plain(std::to_string(index));
}

std::vector<Node> entries(const Node& node, std::size_t limit) {
    if (node.kind == Kind::null) return {};
    if (node.kind != Kind::list) return {node};
    if (node.children.size() > limit)
        refuse(node, fmt::format("{} entries are more than the limit of {}; use fewer", node.children.size(), limit));
    auto children = node.children;
    for (auto& child : children) child.key = node.key;
    return children;
}

std::vector<std::string> Arguments::read(const Node& node) const {
    std::istringstream words{node.text};
    auto arguments =
        node.is_scalar() ? std::vector<std::string>(std::istream_iterator<std::string>{words}, {}) : List::read(node);
    const auto stray = std::ranges::adjacent_find(
        arguments, [](const auto& one, const auto& next) { return !one.starts_with('-') && !next.starts_with('-'); });
    if (stray != arguments.end())
        refuse(node, fmt::format("{} follows no option; put a value that has commas in quotes, as in [-l, \"0,2\"]",
                                 quote(stray[1])));
    return arguments;
}

}  // namespace rocerx::config
