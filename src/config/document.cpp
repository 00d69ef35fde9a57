#include "config/document.hpp"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "config/text.hpp"

namespace rocerx::config {
namespace {

using Kind = Node::Kind;

constexpr std::size_t max_depth = 16;
constexpr std::size_t max_values = 250'000;  // with aliases expanded; 1024 streams with every key have 90,000
constexpr std::size_t bytes_per_value = 64;  // long text counts as several values
constexpr std::string_view merge_key = "<<";

std::size_t weight(const Node& node) {
    std::size_t total = 1 + (node.key.size() + node.text.size()) / bytes_per_value;
    for (const auto& child : node.children) total += weight(child);
    return total;
}

/// Adds the keys that `into` lacks, so its own keys win, and then those of the earlier map.
void merge(Node& into, std::vector<Node> sources, int line) {
    std::set<std::string> present;
    for (const auto& child : into.children) present.insert(child.key);
    for (auto& source : sources) {
        if (source.kind != Kind::map) throw Fault{line, "'<<' merges maps; write '<<: *name' or '<<: [*one, *two]'"};
        for (auto& child : source.children)
            if (present.insert(child.key).second) into.children.push_back(std::move(child));
    }
}

/// Turns a map's keys and values, which arrive in turn, into its children.
void pair_up(Node& map) {
    auto items = std::exchange(map.children, {});
    std::map<std::string, int> lines;
    Node merged;
    for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
        auto &key = items[i], &value = items[i + 1];
        if (!key.is_scalar()) throw Fault{key.line, "a key must be a word; write 'key: value'"};
        if (const auto [first, fresh] = lines.emplace(key.text, key.line); !fresh)
            throw Fault{key.line, fmt::format("{} is repeated (first on line {}); remove one of them, or start a new "
                                              "list entry with '- '",
                                              quote(key.text), first->second)};
        value.key = std::move(key.text);
        value.line = key.line;
        (value.key == merge_key ? merged : map.children.emplace_back()) = std::move(value);
    }
    if (merged.key.empty()) return;
    merge(map, merged.kind == Kind::list ? merged.children : std::vector{merged}, merged.line);
}

/// Builds the tree from the parser's events. yaml-cpp's own tree would keep repeated keys and cyclic aliases.
class Builder : public YAML::EventHandler {
public:
    Node take() {
        for (auto& child : root_.children) {
            const auto anchor = top_level_anchors_.find(child.key);
            child.aliased = anchor != top_level_anchors_.end() && used_.contains(anchor->second);
        }
        return std::move(root_);
    }

    void OnDocumentStart(const YAML::Mark& mark) override {
        // The parser makes no progress on a stray comma, and would report empty documents for ever.
        if (std::exchange(document_start_, mark.pos) == mark.pos) throw Fault{mark.line + 1, "remove the stray ','"};
    }
    void OnDocumentEnd() override {}

    void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add(make(Kind::null, mark), anchor); }

    void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  const std::string& text) override {
        add(make(tag == "!" ? Kind::quoted : Kind::plain, mark, tag, text), anchor);
    }

    void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
        const auto target = anchors_.find(anchor);
        if (target == anchors_.end()) throw Fault{mark.line + 1, "an alias lies inside its own anchor; move it out"};
        used_.insert(anchor);
        spend(target->second, mark.line + 1);
        Node copy = target->second;
        copy.line = mark.line + 1;
        add(std::move(copy), YAML::NullAnchor);
    }

    void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                         YAML::EmitterStyle::value) override {
        open(make(Kind::list, mark, tag), anchor);
    }
    void OnSequenceEnd() override { close(); }

    void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                    YAML::EmitterStyle::value) override {
        open(make(Kind::map, mark, tag), anchor);
    }
    void OnMapEnd() override { close(); }

private:
    struct Open {
        Node node;
        YAML::anchor_t anchor;
    };

    Node make(Kind kind, const YAML::Mark& mark, const std::string& tag = "?", const std::string& text = {}) {
        Node node{.kind = kind, .text = text, .line = mark.line + 1};
        if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:"))
            throw Fault{node.line, fmt::format("the tag {} is not supported; write the value itself", quote(tag))};
        spend(node, node.line);
        return node;
    }

    void spend(const Node& node, int line) {
        values_ += weight(node);
        if (values_ > max_values)
            throw Fault{line, fmt::format("with its aliases expanded the file passes the limit of {} values; "
                                          "use fewer values or aliases",
                                          max_values)};
    }

    void open(Node node, YAML::anchor_t anchor) {
        if (open_.size() == max_depth)
            throw Fault{node.line, fmt::format("nested past the limit of {} levels; check the brackets", max_depth)};
        open_.push_back({std::move(node), anchor});
    }

    void close() {
        auto [node, anchor] = std::move(open_.back());
        open_.pop_back();
        if (node.kind == Kind::map) pair_up(node);
        add(std::move(node), anchor);
    }

    void add(Node node, YAML::anchor_t anchor) {
        if (anchor != YAML::NullAnchor) remember(node, anchor);
        if (!open_.empty()) {
            open_.back().node.children.push_back(std::move(node));
        } else if (node.kind != Kind::null) {
            if (root_.kind != Kind::null)
                throw Fault{node.line, "a second YAML document starts here; remove the '---' or split the file"};
            root_ = std::move(node);
        }
    }

    void remember(const Node& node, YAML::anchor_t anchor) {
        spend(node, node.line);
        anchors_[anchor] = node;
        const bool top_level_value = open_.size() == 1 && open_[0].node.children.size() % 2 == 1;
        if (top_level_value) top_level_anchors_[open_[0].node.children.back().text] = anchor;
    }

    Node root_;
    std::vector<Open> open_;
    std::map<YAML::anchor_t, Node> anchors_;
    std::map<std::string, YAML::anchor_t> top_level_anchors_;
    std::set<YAML::anchor_t> used_;
    std::size_t values_ = 0;
    int document_start_ = -1;
};

/// YAML takes a lone CR for a line break, but the parser would run a comment on past it. UTF-16 is left alone.
std::string without_lone_cr(std::string text) {
    if (text.find('\0') != text.npos) return text;
    for (auto at = text.find('\r'); at != text.npos; at = text.find('\r', at + 1))
        if (text[at + 1] != '\n') text[at] = '\n';
    return text;
}

}  // namespace

const Node* Node::find(std::string_view name) const noexcept {
    const auto child = std::ranges::find(children, name, &Node::key);
    return child == children.end() ? nullptr : &*child;
}

Node parse_document(std::string_view yaml) {
    if (yaml.size() > max_file_bytes)
        throw Fault{0, fmt::format("larger than the limit of {} MiB; is it a pipeline file?", max_file_bytes >> 20)};
    std::istringstream input{without_lone_cr(std::string{yaml})};
    Builder builder;
    try {
        YAML::Parser parser{input};
        while (parser.HandleNextDocument(builder)) continue;
    } catch (const YAML::Exception& error) {
        const bool pasted = yaml.find("\xc2\xa0") != yaml.npos;
        throw Fault{error.mark.line + 1,
                    fmt::format("not valid YAML ({}); check the indentation (spaces, never tabs), colons, quotes and "
                                "brackets here and on the line before{}",
                                escape(error.msg),
                                pasted ? "; the file has no-break spaces, which YAML does not take for spaces" : "")};
    }
    return builder.take();
}

}  // namespace rocerx::config
