// YAML as a plain tree that remembers its lines, with aliases and merge keys resolved.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rocerx::config {

struct Node {
    enum class Kind : std::uint8_t { null, plain, quoted, list, map };

    Kind kind = Kind::null;
    std::string text;  ///< of a scalar
    std::vector<Node> children;
    std::string key;       ///< in its map
    int line = 0;          ///< from 1, of its key if it has one; 0: made in code
    bool aliased = false;  ///< at the top level: it has an anchor that the document uses

    bool is_scalar() const noexcept { return kind == Kind::plain || kind == Kind::quoted; }
    /// The child with that key, or null.
    const Node* find(std::string_view name) const noexcept;
    bool operator==(const Node&) const = default;
};

/// A mistake in a configuration. The public functions add the file's name and throw it on as a ConfigError.
struct Fault {
    int line = 0;
    std::string message;
};

inline constexpr std::size_t max_file_bytes = 1 << 20;

/// The one document in `yaml`. Throws Fault.
Node parse_document(std::string_view yaml);

}  // namespace rocerx::config
