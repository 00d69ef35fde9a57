// A table of keys, which reads a YAML map into a struct and shows the struct as a map.
#pragma once

#include <functional>
#include <optional>

#include "config/values.hpp"

namespace rocerx::config {

enum class Need : std::uint8_t {
    optional,
    shown,     ///< optional, but written even at its default
    required,  ///< wherever it applies
};

/// Where a key applies.
template <class Owner>
struct Scope {
    std::string_view where;  ///< completes "applies only to"
    bool (*holds)(const Owner&) = [](const Owner&) { return true; };
};

template <class Owner>
struct Key {
    std::string_view name;
    std::function<void(Owner&, const Node&)> read;
    std::function<Node(const Owner&)> show;  ///< a null node: unset
    Scope<Owner> scope;
    Need need = Need::optional;
};

template <class Form, class Value>
Node show_value(const Form& form, const Value& value) {
    return form.show(value);
}

template <class Form, class Value>
Node show_value(const Form& form, const std::optional<Value>& value) {
    return value ? form.show(*value) : Node{};
}

/// The key of one member. Its default is the member's own.
template <class Owner, class Member, class Form>
Key<Owner> key(std::string_view name, Member Owner::*member, const Form& form, Scope<Owner> scope = {},
               Need need = Need::optional) {
    return {name, [=](Owner& owner, const Node& node) { owner.*member = form.read(node); },
            [=](const Owner& owner) { return show_value(form, owner.*member); }, scope, need};
}

/// Refuses a node that is not a map of those keys.
void check_keys(const Node& map, const std::vector<std::string_view>& names);

/// Refuses a key that is there but does not apply, or applies and is required but is not there.
void check_presence(const Node& map, std::string_view name, bool applies, std::string_view where, Need need);

/// A form, like those of values.hpp. Keys at their defaults are not shown.
template <class Owner>
struct Table {
    std::vector<Key<Owner>> keys;

    Owner read(const Node& map) const {
        std::vector<std::string_view> names;
        for (const auto& key : keys) names.push_back(key.name);
        check_keys(map, names);
        Owner owner;
        for (const auto& key : keys)
            if (const Node* value = map.find(key.name)) key.read(owner, *value);
        for (const auto& key : keys) check_presence(map, key.name, key.scope.holds(owner), key.scope.where, key.need);
        return owner;
    }

    Node show(const Owner& owner) const {
        const Owner defaults;
        Node map{.kind = Node::Kind::map};
        for (const auto& key : keys) {
            Node value = key.show(owner);
            if (value == key.show(defaults) && (key.need == Need::optional || !key.scope.holds(owner))) continue;
            value.key = key.name;
            map.children.push_back(std::move(value));
        }
        return map;
    }
};

}  // namespace rocerx::config
