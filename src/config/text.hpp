// Users' text in messages.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace rocerx::config {

/// With every byte outside printable ASCII as \xNN, so that what cannot be seen in an editor shows.
std::string escape(std::string_view text);

/// Escaped, shortened and in quotes.
std::string quote(std::string_view text);

std::string lower_case(std::string_view text);

/// True for UTF-8 without control characters.
bool is_printable(std::string_view text);

/// "did you mean 'x'?" for the choice nearest to `word` or, if none is near, "use a, b or c".
std::string suggest(std::string_view word, std::span<const std::string_view> choices);

}  // namespace rocerx::config
