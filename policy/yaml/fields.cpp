#include "policy/yaml/fields.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"

namespace penstock::policy::loader {
namespace {

[[noreturn]] void fail_on_key(const Node& key, std::string_view place, const std::vector<std::string_view>& known) {
  std::string_view rest = key.text;
  if (const std::string_view head = take_until(rest, ':'); std::ranges::count(known, head) != 0) {
    fail(key.position, fmt::format("'{}' runs into its value", head), "put a space after the colon");
  }
  fail(key.position, fmt::format("unknown key {} in the {}", mention(key.text), place), suggest(key.text, known));
}

void append_items(const Node& list, std::vector<const Node*>& items) {
  for (const Node* item : list.items) {
    if (item->is_null()) fail(list.position, "this list has an empty item", "remove the - or comma that has no value");
    if (item->is_list()) {
      append_items(*item, items);
    } else {
      items.push_back(item);
    }
  }
}

}  // namespace

Fields::Fields(const Node& node, std::string_view place, const std::vector<std::string_view>& keys)
    : node_(node), place_(place) {
  if (!node.is_map() && !node.is_null()) {
    fail(node.position, fmt::format("the {} must be a mapping, not {}", place, node.is_list() ? "a list" : "a value"),
         fmt::format("write KEY: VALUE pairs, such as '{}: ...'", *keys.begin()));
  }
  for (const Node::Entry& field : node.entries) {
    if (std::ranges::find(keys, field.key->text) == keys.end()) fail_on_key(*field.key, place, keys);
  }
}

const Node::Entry* Fields::entry(std::string_view key) const {
  const auto found = std::ranges::find_if(node_.entries, [&](const Node::Entry& e) { return e.key->text == key; });
  return found == node_.entries.end() ? nullptr : &*found;
}

const Node* Fields::find(std::string_view key) const {
  const Node::Entry* found = entry(key);
  return found == nullptr ? nullptr : found->value;
}

const Node& Fields::need(std::string_view key, std::string_view example) const {
  if (const Node* value = find(key)) return *value;
  fail(node_.position, fmt::format("the {} has no '{}'", place_, key), fmt::format("add '{}: {}'", key, example));
}

void Fields::forbid(const std::vector<std::string_view>& keys, std::string_view why, std::string_view fix) const {
  for (const std::string_view key : keys) {
    if (const Node::Entry* found = entry(key)) fail(found->key->position, fmt::format("'{}' {}", key, why), fix);
  }
}

const std::vector<Node::Entry>& read_named(const Node& node, std::string_view place) {
  if (node.is_map() || node.is_null()) return node.entries;
  fail(node.position, fmt::format("'{}' must be a mapping", place), "write each as 'NAME: ...', with no - before it");
}

std::vector<const Node*> read_list(const Node& node) {
  if (node.is_scalar() || node.is_map()) return {&node};
  std::vector<const Node*> items;
  append_items(node, items);
  return items;
}

std::vector<const Node*> read_filled_list(const Node& node, std::string_view key) {
  std::vector<const Node*> items = read_list(node);
  if (!items.empty()) return items;
  fail(node.position, fmt::format("'{}' is empty", key), "list at least one, or remove the key to get its default");
}

std::string_view read_text(const Node& node, std::string_view expected) {
  if (node.is_list() || node.is_map()) {
    fail(node.position, fmt::format("expected {}, not a {}", expected, node.is_list() ? "list" : "mapping"),
         "give one value, in quotes if it starts with a bracket or holds ': '");
  }
  const std::string_view text = trim(node.text);
  if (text.empty()) fail(node.position, "the value is missing", fmt::format("give {}", expected));
  if (std::ranges::any_of(text, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; })) {
    fail(node.position, fmt::format("expected {}, but this holds a line break or control character", expected),
         "write it on one line, in single quotes if it has a backslash");
  }
  return text;
}

bool read_bool(const Node& node) {
  const std::string word = lower_case(read_text(node, "true or false"));
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  fail(node.position, "this is not a boolean", "write true or false");
}

std::size_t read_choice(const Node& node, std::string_view place, const std::vector<std::string_view>& words) {
  const std::string_view text = read_text(node, fmt::format("the {}", place));
  const auto found =
      std::ranges::find_if(words, [&](std::string_view word) { return equals_ignoring_case(word, text); });
  if (found != words.end()) return static_cast<std::size_t>(found - words.begin());
  fail(node.position, fmt::format("unknown {} {}", place, mention(text)), suggest(text, words));
}

void fail_to_parse(const Node& node, const Error& error, std::string_view what, std::string_view fix) {
  if (may_hold_secret(node.text)) fail(node.position, what, fix);
  // The parsers write "what; fix", "what: fix" or just "what".
  const std::string_view message = error.message;
  const auto split = message.find(message.find("; ") != std::string_view::npos ? "; " : ": ");
  fail(node.position, message.substr(0, split), split == std::string_view::npos ? fix : message.substr(split + 2));
}

}  // namespace penstock::policy::loader
