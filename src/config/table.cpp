#include "config/table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/text.hpp"

namespace rocerx::config {

void check_keys(const Node& map, const std::vector<std::string_view>& names) {
    if (map.kind != Node::Kind::map)
        refuse(map, fmt::format("expected keys and values, such as '{}: ...' with a space after the colon{}", names[0],
                                map.is_scalar() ? ", but found " + quote(map.text) : ""));
    for (const auto& child : map.children)
        if (std::ranges::find(names, child.key) == names.end())
            throw Fault{child.line, fmt::format("unknown key {}; {}", quote(child.key), suggest(child.key, names))};
}

void check_presence(const Node& map, std::string_view name, bool applies, std::string_view where, Need need) {
    const Node* value = map.find(name);
    if (value && !applies) refuse(*value, fmt::format("applies only to {}; remove it", where));
    if (!value && applies && need == Need::required)
        throw Fault{map.line, where.empty() ? fmt::format("'{}' is missing; add it", name)
                                            : fmt::format("'{}' is missing, which {} need; add it", name, where)};
}

}  // namespace rocerx::config
