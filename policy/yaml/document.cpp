#include "policy/yaml/document.hpp"

#include <algorithm>
#include <array>
#include <sstream>
#include <unordered_map>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "policy/yaml/source_text.hpp"

namespace penstock::policy::loader {
namespace {

constexpr std::size_t max_nodes = 2'000'000;
constexpr std::size_t max_expanded_bytes = 4 * max_policy_bytes;
constexpr std::size_t max_depth = 64;

Position position_of(const YAML::Mark& mark) { return {std::max(mark.line, 0) + 1, std::max(mark.column, 0) + 1}; }

[[noreturn]] void fail_on_size(Position position) {
  fail(position, "with aliases expanded, the policy has more than 2,000,000 nodes or 64 MiB of text",
       "use fewer aliases and shorter lists");
}

void check_tag(std::string_view tag, Position position) {
  constexpr std::string_view core = "tag:yaml.org,2002:";
  constexpr std::array<std::string_view, 8> harmless{"str", "int", "float", "bool", "null", "seq", "map", "merge"};
  if (tag.empty() || tag == "?" || tag == "!") return;
  if (tag.starts_with(core) && std::ranges::count(harmless, tag.substr(core.size())) != 0) return;
  fail(position, "a value that starts with ! is a YAML tag, and a policy has none", "remove it, or quote the value");
}

// A mapping's own keys win over merged ones, and an earlier merged mapping over a later one.
void resolve_keys(Node& map) {
  std::unordered_map<std::string_view, int> lines;
  std::vector<const Node*> merged;
  for (const auto& [key, value] : map.entries) {
    if (const auto [first, is_new] = lines.emplace(key->text, key->position.line); !is_new) {
      fail(key->position, fmt::format("the key {} is repeated", mention(key->text)),
           fmt::format("join it with the one on line {}", first->second));
    }
    if (key->text != "<<") continue;
    merged = value->is_list() ? value->items : std::vector{value};
    if (!std::ranges::all_of(merged, &Node::is_map)) {
      fail(key->position, "<< merges only mappings", "give it an alias of a mapping, or a list of those");
    }
  }
  std::erase_if(map.entries, [](const Node::Entry& entry) { return entry.key->text == "<<"; });
  for (const Node* other : merged) {
    for (const Node::Entry& entry : other->entries) {
      if (lines.emplace(entry.key->text, 0).second) map.entries.push_back(entry);
    }
  }
}

class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(std::string_view source, std::deque<Node>& nodes) : source_(source), nodes_(nodes) {}

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (nodes_.empty()) return;
    fail(position_of(mark), "a second document starts here, after the policy has ended",
         "remove any --- or stray bracket, and indent all top-level keys alike");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    // The mark of an empty value is that of whatever comes next.
    const Node* key = open_.empty() ? nullptr : open_.back().key;
    open(Node::Kind::null, key != nullptr ? key->position : position_of(mark), "", anchor);
    close();
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    check_characters(value, tag == "!", position_of(mark));
    open(Node::Kind::scalar, position_of(mark), tag, anchor).text = value;
    count({0, value.size()}, position_of(mark));
    close();
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end()) {
      fail(position_of(mark), "this alias is inside the value that it names", "move it out of that value");
    }
    const Subtree& subtree = found->second;
    check_depth(subtree.height, position_of(mark));
    count(subtree.size, position_of(mark));
    attach(subtree);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(Node::Kind::list, position_of(mark), tag, anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(Node::Kind::map, position_of(mark), tag, anchor);
  }
  void OnMapEnd() override {
    resolve_keys(*open_.back().node);
    close();
  }

 private:
  struct Size {
    std::size_t nodes = 0;
    std::size_t bytes = 0;
  };
  struct Subtree {
    const Node* node;
    Size size;
    std::size_t height;
  };
  struct Open {
    Node* node;
    YAML::anchor_t anchor;
    Size total_before;
    std::size_t height = 1;
    const Node* key = nullptr;  // Waits for its value.
  };

  void check_depth(std::size_t added, Position position) const {
    if (open_.size() + added > max_depth) fail(position, "values are nested more than 64 deep", "flatten them");
  }

  void count(Size size, Position position) {
    total_.nodes += size.nodes;
    total_.bytes += size.bytes;
    if (total_.nodes > max_nodes || total_.bytes > max_expanded_bytes) fail_on_size(position);
  }

  Node& open(Node::Kind kind, Position position, std::string_view tag, YAML::anchor_t anchor) {
    check_tag(tag, position);
    check_depth(1, position);
    Node& node = nodes_.emplace_back(Node{.kind = kind, .position = position});
    open_.push_back({&node, anchor, total_});
    count({1, 0}, position);
    return node;
  }

  void close() {
    const Open done = open_.back();
    open_.pop_back();
    const Size size{total_.nodes - done.total_before.nodes, total_.bytes - done.total_before.bytes};
    const Subtree subtree{done.node, size, done.height};
    if (done.anchor != YAML::NullAnchor) anchored_.insert_or_assign(done.anchor, subtree);
    attach(subtree);
  }

  void attach(const Subtree& child) {
    if (open_.empty()) return;
    Open& parent = open_.back();
    parent.height = std::max(parent.height, child.height + 1);
    if (parent.node->is_list()) {
      parent.node->items.push_back(child.node);
    } else if (parent.key != nullptr) {
      parent.node->entries.push_back({parent.key, child.node});
      parent.key = nullptr;
    } else if (child.node->is_scalar()) {
      parent.key = child.node;
    } else {
      fail_on_syntax(source_, child.node->position, "a key must be a word");
    }
  }

  std::string_view source_;
  std::deque<Node>& nodes_;
  std::vector<Open> open_;
  std::unordered_map<YAML::anchor_t, Subtree> anchored_;  // Only finished values, so an alias cannot make a cycle.
  Size total_;
};

}  // namespace

Document::Document(std::string_view bytes) {
  if (bytes.size() > max_policy_bytes) fail({}, "the policy is larger than 16 MiB", "use wildcards to shorten it");
  const std::string source = normalise_source(bytes);
  // yaml-cpp holds every token of a bracketed value before it reports the first, so its events would come too late.
  const auto starts_a_node = [](char c) { return c == '[' || c == '{' || c == ','; };
  if (static_cast<std::size_t>(std::ranges::count_if(source, starts_a_node)) > max_nodes) fail_on_size({});

  std::istringstream stream(source);
  try {
    YAML::Parser parser(stream);
    TreeBuilder builder(source, nodes_);
    // The second call only finds a second document. A loop might never end: some input yields empty ones for ever.
    if (parser.HandleNextDocument(builder)) parser.HandleNextDocument(builder);
  } catch (const YAML::Exception& error) {
    fail_on_syntax(source, position_of(error.mark), error.msg);
  }
  if (nodes_.empty()) nodes_.emplace_back();
}

std::string canonical_text(const Node& node) {
  std::vector<std::string> parts;
  parts.reserve(node.items.size() + node.entries.size());
  for (const Node* item : node.items) parts.push_back(canonical_text(*item));
  if (parts.size() == 1) return parts.front();  // One value stands for a list of one.
  if (node.is_list()) return fmt::format("[{}]", fmt::join(parts, ", "));
  for (const auto& [key, value] : node.entries) parts.push_back(canonical_text(*key) + ": " + canonical_text(*value));
  std::ranges::sort(parts);
  if (node.is_map()) return fmt::format("{{{}}}", fmt::join(parts, ", "));
  if (node.is_null()) return "~";
  if (is_made_of(node.text, "_-./*")) return node.text;
  std::string quoted;
  append_json_string(quoted, node.text);
  return quoted;
}

}  // namespace penstock::policy::loader
