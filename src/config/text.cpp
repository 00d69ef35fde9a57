#include "config/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <locale>
#include <numeric>
#include <utility>
#include <vector>

namespace rocerx::config {
namespace {

constexpr std::size_t max_shown = 60;

bool is_control(unsigned char byte) { return byte < ' ' || byte == 0x7f; }

std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 1; i < row.size(); ++i)
            diagonal = std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter != to[i - 1])}));
    }
    return row.back();
}

/// How far `word` is from being a slip for `choice`: a misspelling, or a part such as `timeout` for `timeout_ms`.
std::size_t remoteness(std::string_view word, std::string_view choice) {
    constexpr std::size_t shortest_part = 3, part = 3;
    const std::size_t edits = edit_distance(word, choice);
    if (edits <= std::min(choice.size() - 1, std::max<std::size_t>(2, choice.size() / 4))) return edits;
    const bool is_part = std::min(word.size(), choice.size()) >= shortest_part &&
                         (choice.find(word) != choice.npos || word.find(choice) != word.npos);
    return is_part ? part + edits : std::string_view::npos;
}

}  // namespace

std::string escape(std::string_view text) {
    std::string escaped;
    for (const unsigned char byte : text)
        escaped += is_control(byte) || byte > 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, byte);
    return escaped;
}

std::string quote(std::string_view text) {
    return fmt::format("'{}{}'", escape(text.substr(0, max_shown)), text.size() > max_shown ? "..." : "");
}

std::string lower_case(std::string_view text) {
    std::string lower{text};
    for (char& letter : lower) letter = std::tolower(letter, std::locale::classic());
    return lower;
}

bool is_printable(std::string_view text) {
    const std::u8string bytes{text.begin(), text.end()};
    std::mbstate_t state{};
    const auto& utf8 = std::use_facet<std::codecvt<char16_t, char8_t, std::mbstate_t>>(std::locale::classic());
    const std::size_t valid = utf8.length(state, bytes.data(), bytes.data() + bytes.size(), bytes.size());
    return valid == bytes.size() && std::ranges::none_of(text, is_control);
}

std::string suggest(std::string_view word, std::span<const std::string_view> choices) {
    const auto typed = lower_case(word.substr(0, max_shown));
    const auto distance = [&](std::string_view choice) { return remoteness(typed, choice); };
    if (const auto nearest = std::ranges::min(choices, {}, distance); distance(nearest) != std::string_view::npos)
        return fmt::format("did you mean '{}'?", nearest);
    std::string list = "use ";
    for (std::size_t i = 0; i < choices.size(); ++i)
        list += fmt::format("{}{}", i == 0 ? "" : i + 1 == choices.size() ? " or " : ", ", choices[i]);
    return list;
}

}  // namespace rocerx::config
