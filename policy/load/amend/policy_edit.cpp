#include "policy/load/amend/policy_edit.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <span>

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/file.h>
#include <unistd.h>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "policy/load/amend/extra_rules.hpp"
#include "policy/load/load.hpp"
#include "policy/load/starter.hpp"
#include "policy/yaml/fields.hpp"
#include "proxy/os/file.hpp"

namespace penstock::policy {
namespace {

using namespace loader;

constexpr auto npos = std::string_view::npos;
constexpr std::size_t max_places = 64;

enum class Style { block, flow, json };

std::string spell_text(const std::string& text, Style style) {
  const bool is_literal = text == "true" || text == "false" || (parse_unsigned(text) && !text.starts_with('0'));
  const bool is_plain = style != Style::json && is_made_of(text, style == Style::block ? " ./_-*:," : " ./_-*") &&
                        (is_letter(text.front()) || is_digit(text.front())) && !text.ends_with(':') &&
                        text.find(": ") == npos && !equals_ignoring_case(text, "null");
  if (is_literal || is_plain) return text;
  std::string quoted;
  append_json_string(quoted, text);
  return quoted;
}

/// On one line.
std::string spell(const Node& node, Style style) {
  if (node.is_scalar()) return spell_text(node.text, style);
  if (node.is_null()) return "null";
  const Style inner = std::max(style, Style::flow);
  std::vector<std::string> parts;
  parts.reserve(node.items.size() + node.entries.size());
  for (const Node* item : node.items) parts.push_back(spell(*item, inner));
  for (const auto& [key, value] : node.entries) parts.push_back(spell(*key, inner) + ": " + spell(*value, inner));
  return node.is_list() ? fmt::format("[{}]", fmt::join(parts, ", ")) : fmt::format("{{{}}}", fmt::join(parts, ", "));
}

const Node::Entry* entry_of(const Node& map, std::string_view key) {
  const auto found = std::ranges::find_if(map.entries, [&](const Node::Entry& each) { return each.key->text == key; });
  return found == map.entries.end() ? nullptr : &*found;
}

bool are_equal(const Node& a, const Node& b) { return spell(a, Style::json) == spell(b, Style::json); }

/// Whether `edited` is `old` with `rule` at the end of the list to which `path` leads.
bool gained_only(const Node& old, const Node& edited, std::span<const std::string_view> path, const Node& rule) {
  if (path.empty()) {
    Node wanted{.kind = Node::Kind::list, .items = read_list(old)};
    wanted.items.push_back(&rule);
    return are_equal(wanted, edited);
  }
  const Node absent;
  const Node::Entry* step = entry_of(old, path.front());
  const auto is_right = [&](const Node::Entry& entry) {
    const Node::Entry* before = entry_of(old, entry.key->text);
    if (entry.key->text != path.front()) return before != nullptr && are_equal(*before->value, *entry.value);
    return gained_only(step != nullptr ? *step->value : absent, *entry.value, path.subspan(1), rule);
  };
  return entry_of(edited, path.front()) != nullptr &&
         edited.entries.size() == old.entries.size() + (step == nullptr ? 1 : 0) &&
         std::ranges::all_of(edited.entries, is_right);
}

struct Insertion {
  std::size_t offset;
  std::string text;
  // What makes a list of a lone rule. It goes before `offset`.
  std::size_t opening_offset = 0;
  std::string opening;
};

/// The parser tells where a value starts, but not where it ends or in what style it is. So this lists the places that
/// might do, likeliest first, and the parser judges each.
class Places {
 public:
  Places(std::string_view text, const Node& rule)
      : text_(text),
        newline_(text.find("\r\n") != npos ? "\r\n" : "\n"),
        is_json_(text.substr(0, text.find_first_of("{:#")).size() == text.find('{')),
        line_(spell(rule, Style::block)),
        item_(spell(rule, is_json_ ? Style::json : Style::flow)) {}

  std::vector<Insertion> in(const Node::Entry& tool) {
    const Node::Entry* allow = entry_of(*tool.value, "allow");
    if (allow == nullptr) {
      add_key(tool);
    } else if (allow->value->is_null()) {
      add_lines(end_of_line(start_of(*allow->key)), indent_of(*allow->key) + "  - " + line_);
    } else if (!allow->value->is_list()) {
      add_to_lone_rule(*allow);
    } else if (const std::vector<const Node*>& items = allow->value->items; items.empty()) {
      add_to_flow_list(start_of(*allow->value));
    } else {
      add_to_block_list(*allow->value);
      add_to_flow_list(start_of(*items.back()));
    }
    return std::move(places_);
  }

 private:
  /// Of the node's line.
  std::size_t start_of(const Node& node) const {
    std::size_t offset = 0;
    for (int line = 1; line < node.position.line; ++line) offset = next_line(offset);
    return offset;
  }
  std::size_t next_line(std::size_t offset) const { return std::min(text_.find('\n', offset), text_.size() - 1) + 1; }
  std::size_t end_of_line(std::size_t offset) const {
    return std::min(text_.find_first_of("\r\n", offset), text_.size());
  }
  std::size_t depth_at(std::size_t line) const {
    return std::min(text_.find_first_not_of(' ', line), text_.size()) - line;
  }
  static std::string indent_of(const Node& node) { return fmt::format("{:{}}", "", node.position.column - 1); }

  void add_lines(std::size_t line_end, const std::string& lines) { places_.push_back({line_end, newline_ + lines}); }

  /// After the last line that is indented beneath the last item. Comments there are the item's.
  void add_to_block_list(const Node& list) {
    // A list that has an anchor starts there.
    const std::size_t first = start_of(*list.items.front());
    const std::size_t depth = depth_at(text_[first + depth_at(first)] == '-' ? first : start_of(list));
    std::size_t last = std::max(start_of(list), start_of(*list.items.back()));
    for (std::size_t line = next_line(last); line < text_.size(); line = next_line(line)) {
      const std::string_view content = trim(text_.substr(line, end_of_line(line) - line));
      if (content.empty() || (content.starts_with('#') && depth_at(line) <= depth)) continue;
      if (depth_at(line) < depth || (depth_at(line) == depth && !content.starts_with("- "))) break;
      last = line;
    }
    add_lines(end_of_line(last), std::string(depth, ' ') + "- " + line_);
  }

  void add_to_flow_list(std::size_t from) {
    for (std::size_t end = text_.find(']', from); end != npos && places_.size() < max_places;
         end = text_.find(']', end + 1)) {
      const std::size_t after = text_.find_last_not_of(" \t\r\n", end - 1) + 1;
      const bool has_own_line = text_.substr(after, end - after).find('\n') != npos;
      const std::string gap = has_own_line ? newline_ + std::string(depth_at(from), ' ') : " ";
      places_.push_back({after, "," + gap + item_});
      places_.push_back({after, (text_[after - 1] == '[' ? "" : gap) + item_});
      places_.push_back({end, ", " + item_});  // A comment follows the last item.
    }
  }

  /// A rule on the line of its key becomes a block list if it can, and else a flow list.
  void add_to_lone_rule(const Node::Entry& allow) {
    const std::size_t line = start_of(*allow.key), line_end = end_of_line(line);
    const std::string dash = newline_ + indent_of(*allow.key) + "  -";
    for (std::size_t key = text_.find("allow", line); key < line_end; key = text_.find("allow", key + 1)) {
      const std::size_t colon = text_.find(':', key);
      const std::size_t start = text_.find_first_not_of(' ', colon + 1);
      if (colon == npos || start == npos) return;
      places_.push_back({line_end, dash + ' ' + line_, colon + 1, dash});
      const std::size_t most = places_.size() + max_places;
      for (std::size_t end = text_.find_first_of(",}", start + 1); end != npos && places_.size() < most;
           end = text_.find_first_of(",}", end + 1)) {
        places_.push_back({text_.find_last_not_of(" \t\r\n", end - 1) + 1, ", " + item_ + ']', start, "["});
      }
    }
  }

  void add_key(const Node::Entry& tool) {
    const std::size_t line = start_of(*tool.key);
    const std::string indent =
        tool.value->entries.empty() ? indent_of(*tool.key) + "  " : indent_of(*tool.value->entries.front().key);
    add_lines(end_of_line(line), fmt::format("{0}allow:{1}{0}  - {2}", indent, newline_, line_));
    const std::string entry =
        fmt::format("{}: [{}]{}", is_json_ ? R"("allow")" : "allow", item_, tool.value->entries.empty() ? "" : ", ");
    for (std::size_t start = text_.find('{', line); start != npos && places_.size() < max_places;
         start = text_.find('{', start + 1)) {
      places_.push_back({start + 1, entry});
    }
  }

  std::string_view text_;
  std::string newline_;
  bool is_json_;
  std::string line_;  // The rule, as an item of a block list.
  std::string item_;  // And of a flow list.
  std::vector<Insertion> places_;
};

Error cannot(std::string why) { return {Reason::bad_configuration, std::move(why)}; }

/// The space is reserved first, so that a full disk leaves the old text whole.
Status overwrite(const Descriptor& file, const std::string& path, std::string_view old, std::string_view edited) {
  const auto same = std::ranges::mismatch(old, edited).in1 - old.begin();
  const auto size = static_cast<off_t>(edited.size());
  const bool has_room = ::fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, size) == 0 || errno == EOPNOTSUPP;
  const bool is_written = has_room && ::lseek(file.get(), same, SEEK_SET) == same &&
                          write_all(file, edited.substr(static_cast<std::size_t>(same))) && ::fsync(file.get()) == 0;
  return is_written ? Status() : file_error("write", path);
}

}  // namespace

Result<std::string> insert_rule(const std::string& text, std::string_view tool, const std::string& rule) {
  try {
    const TypedRule typed(rule);
    const Document old(text);
    const Node::Entry* tools = entry_of(old.root(), "tools");
    const Node::Entry* owner = tools != nullptr ? entry_of(*tools->value, tool) : nullptr;
    if (owner == nullptr) return cannot(fmt::format("it has no tool '{}'", tool));
    const auto is_same = [&](const Node* item) { return are_equal(*item, typed.node()); };
    const Node::Entry* allow = entry_of(*owner->value, "allow");
    if (allow != nullptr && std::ranges::any_of(read_list(*allow->value), is_same)) return text;

    const std::string_view path[] = {"tools", tool, "allow"};
    for (const Insertion& place : Places(text, typed.node()).in(*owner)) {
      std::string edited =
          std::string(text).insert(place.offset, place.text).insert(place.opening_offset, place.opening);
      try {
        if (gained_only(old.root(), Document(edited).root(), path, typed.node())) return edited;
      } catch (const Mistake&) {
        continue;
      }
    }
    if (allow != nullptr && allow->value->is_map()) {
      return cannot(fmt::format("tools.{}.allow is one rule and not a list; put '- ' before that rule", tool));
    }
    return cannot(fmt::format(
        "tools.{}.allow is shared through an alias or a merge, or the file is not UTF-8; add the rule by hand", tool));
  } catch (const Mistake& mistake) {
    return cannot(fmt::format("line {}: {}", mistake.position.line, mistake.message));
  }
}

Status save_rule(const std::string& path, std::string_view tool, const std::string& rule, const Machine& machine) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return cannot(path + " is missing or is not a regular file");
  const Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!file) return file_error("write", path);
  ::flock(file.get(), LOCK_EX);  // Two runs may save at once.
  const Result<std::string> old = read_rest(file, path, max_policy_bytes);
  if (!old) return old.error();
  const Result<std::string> edited = insert_rule(*old, tool, rule);
  if (!edited) return cannot(fmt::format("cannot add the rule to {}: {}", path, edited.error().message));
  if (const Result<Policy> loaded = load_text(*edited, path, machine); !loaded) {
    return cannot("with the rule, the policy would not load: " + loaded.error().message);
  }
  return overwrite(file, path, *old, *edited);
}

Result<std::string> create_user_policy(std::string_view agent_preset, std::string_view tool, const std::string& rule,
                                       const Machine& machine) {
  const std::string directory = policy_directories(machine).front();
  const std::string path = directory + "/policy.yaml";
  const Result<std::string> text = insert_rule(built_in_as_starter(agent_preset, machine), tool, rule);
  if (!text) return text.error();
  if (const Result<Policy> loaded = load_text(*text, path, machine); !loaded) return loaded.error();
  Status made = make_private_directory(directory);
  if (made) made = create_file(path, *text, 0644);
  return made ? Result<std::string>(path) : made.error();
}

}  // namespace penstock::policy
