// The forms that a value takes in YAML. Each form reads a node, throwing Fault, and shows a value as one.
#pragma once

#include <chrono>
#include <initializer_list>
#include <rocerx/address.hpp>

#include "config/document.hpp"

namespace rocerx::config {

/// Throws a Fault at the node's line that starts with its key.
[[noreturn]] void refuse(const Node& node, std::string_view message);

/// True if the node is that word, in any case.
bool is_word(const Node& node, std::string_view word);

inline Node plain(std::string_view text) { return {.kind = Node::Kind::plain, .text = std::string{text}}; }

struct Integer {
    enum Style : std::uint8_t { decimal, hex, bytes };  ///< `bytes` also reads KiB, MiB and GiB
    std::uint64_t min, max;
    Style style = decimal;

    std::uint64_t read(const Node& node) const;
    Node show(std::uint64_t value) const;
};

/// A number of `unit`s, which may be fractional.
struct Duration {
    std::chrono::nanoseconds unit, min, max;

    std::chrono::nanoseconds read(const Node& node) const;
    Node show(std::chrono::nanoseconds value) const;
};

struct Flag {
    bool read(const Node& node) const;
    Node show(bool value) const { return plain(value ? "true" : "false"); }
};

struct Text {
    std::string read(const Node& node) const;
    Node show(const std::string& value) const { return {.kind = Node::Kind::quoted, .text = value}; }
};

/// Text that can be the stem of a file's name.
struct Name : Text {
    std::string read(const Node& node) const;
};

struct Address {
    bool multicast = false;

    IpAddress read(const Node& node) const;
    Node show(const IpAddress& value) const { return Text{}.show(value.to_string()); }
};

/// One of some words, which stand for 0, 1, 2 and so on.
struct Words {
    std::vector<std::string_view> words;

    std::size_t index(const Node& node) const;
    Node word(std::size_t index) const;
};

template <class Enum>
struct Choice : Words {
    Choice(std::initializer_list<std::string_view> names) : Words{names} {}

    Enum read(const Node& node) const { return static_cast<Enum>(index(node)); }
    Node show(Enum value) const { return word(static_cast<std::size_t>(value)); }
};

/// The entries of a list, each under the list's key. A lone value is a list of one.
std::vector<Node> entries(const Node& node, std::size_t limit);

template <class Item, class Form>
struct List {
    Form form;
    std::size_t limit;

    std::vector<Item> read(const Node& node) const {
        std::vector<Item> items;
        for (const auto& entry : entries(node, limit)) items.push_back(static_cast<Item>(form.read(entry)));
        return items;
    }

    Node show(const std::vector<Item>& items) const {
        Node list{.kind = Node::Kind::list};
        for (const auto& item : items) list.children.push_back(form.show(item));
        return list;
    }
};

/// A command line: a list, or one string that is split at its spaces.
struct Arguments : List<std::string, Text> {
    std::vector<std::string> read(const Node& node) const;
};

}  // namespace rocerx::config
