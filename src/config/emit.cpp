#include "config/emit.hpp"

#include <yaml-cpp/emitter.h>

#include <algorithm>

#include "config/keys.hpp"

namespace rocerx {
namespace {

using config::Node;

void emit(YAML::Emitter& out, const Node& node, int depth) {
    if (node.is_scalar()) {
        if (node.kind == Node::Kind::quoted) out << YAML::DoubleQuoted;
        out << node.text;
        return;
    }
    // The file, its lists and their entries take a line for each item; the rest are short.
    const bool is_map = node.kind == Node::Kind::map;
    if (depth > 2 || (!is_map && std::ranges::all_of(node.children, &Node::is_scalar))) out << YAML::Flow;
    out << (is_map ? YAML::BeginMap : YAML::BeginSeq);
    for (const auto& child : node.children) {
        if (is_map) out << child.key;
        emit(out, child, depth + 1);
    }
    out << (is_map ? YAML::EndMap : YAML::EndSeq);
}

}  // namespace

std::string to_yaml(const Config& config) {
    YAML::Emitter out;
    emit(out, config::show_keys(config), 0);
    return std::string{out.c_str()} + '\n';
}

}  // namespace rocerx
