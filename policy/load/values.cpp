#include "policy/load/values.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <re2/re2.h>

#include "policy/base/text.hpp"
#include "policy/yaml/units.hpp"

namespace penstock::policy::loader {

std::uint64_t read_count(const Node& node, std::string_view expected, std::uint64_t most) {
  const auto count = parse_count(read_text(node, expected));
  if (count && *count >= 1 && *count <= most) return *count;
  fail(node.position, fmt::format("this is not {}", expected), fmt::format("write a whole number from 1 to {}", most));
}

Duration read_duration(const Node& node) {
  if (const auto duration = parse_duration(read_text(node, "a duration"))) return *duration;
  fail(node.position, "this is not a duration between 1ms and a year",
       "write a number and a unit, as in 500ms, 10s or 2h");
}

std::uint64_t read_size(const Node& node) {
  if (const auto size = parse_size(read_text(node, "a size"))) return *size;
  fail(node.position, "this is not a size", "write a number above 0 and a unit, as in 16KiB, 100MB or 1GiB");
}

std::vector<Cidr> read_networks(const Node& node, std::string_view key) {
  std::vector<Cidr> networks;
  for (const Node* item : read_filled_list(node, key)) {
    networks.push_back(parsed(*item, Cidr::parse(read_text(*item, "an address range")), "this is not an address range",
                              "write an IP address, or a range's first address and its prefix length"));
  }
  return networks;
}

redaction::Action read_action(const Node& node) {
  using enum redaction::Action;
  constexpr std::array actions{mask, block, log, none};
  std::vector<std::string_view> words;
  words.reserve(actions.size());
  for (const redaction::Action action : actions) words.push_back(name_of(action));
  return actions[read_choice(node, "redaction action", words)];
}

std::string_view read_name(const Node& node) {
  const std::string_view name = read_text(node, "a name");
  if (name.size() <= 128 && name == node.text && is_made_of(name, "_-.")) return name;
  fail(node.position, "this cannot be a name", "use up to 128 ASCII letters, digits, dots, dashes and underscores");
}

std::vector<std::string> read_tool_globs(const Node& node) {
  std::vector<std::string> globs;
  for (const Node* item : read_filled_list(node, "tools")) {
    if (is_made_of(globs.emplace_back(read_text(*item, "a tool's name")), "_-.*")) continue;
    fail(item->position, "this cannot match a tool's name", "write it as in coder or \"a-*\", and list several in [ ]");
  }
  return globs;
}

std::string read_tool_name(const Node& node, const Context& context) {
  const std::string_view name = read_text(node, "a tool's name");
  const auto owns_it = [&](const Include& include) { return include.owns(name); };
  if (context.tools.contains(name) || std::ranges::any_of(context.includes, owns_it)) return std::string(name);
  fail(node.position, fmt::format("unknown tool {}", mention(name)),
       suggest(name, {context.tools.begin(), context.tools.end()}));
}

std::string read_variable_name(const Node& node) {
  const std::string_view name = read_text(node, "a variable's name");
  if (is_made_of(name, "_") && !is_digit(name.front())) return std::string(name);
  fail(node.position, "this is not the name of an environment variable",
       "write the name alone, as in API_KEY, with no $ and never the value");
}

std::string read_file_path(const Node& node, const Context& context) {
  const std::string_view path = read_text(node, "a file's path");
  if (path.starts_with('$'))
    fail(node.position, "variables are not expanded in a path", "write the path out, or use ~/");
  if (path.starts_with('/')) return std::string(path);
  if (!path.starts_with("~/")) return context.file.substr(0, context.file.rfind('/') + 1).append(path);
  std::string home = context.machine.path_variable("HOME");
  if (home.empty()) fail(node.position, "HOME is not set, so ~ means nothing", "write the whole path");
  return home.append(path.substr(1));
}

SecretRef read_secret_ref(const Node& node, std::string_view place, const Context& context) {
  constexpr std::string_view fix = "write {env: NAME} or {file: PATH}";
  // In {SECRET} the secret is a key, which the message for an unknown key might show.
  const bool is_bare = node.entries.size() == 1 && node.entries.front().value->is_null();
  if (!node.is_map() || is_bare) fail(node.position, "a secret is never written in a policy, only referred to", fix);
  const Fields fields(node, place, {"env", "file"});
  if (node.entries.size() != 1) fail(node.position, "a secret comes from exactly one place", fix);
  if (const Node* file = fields.find("file")) return {SecretRef::Kind::file, read_file_path(*file, context)};

  // Some keys are valid variable names, and the message for an unset variable would show them.
  static const RE2 long_word("[[:alnum:]]{24}");
  const Node& variable = *fields.find("env");
  std::string name = read_variable_name(variable);
  if (name != upper_case(name) && RE2::PartialMatch(name, long_word)) {
    fail(variable.position, "this looks like a secret", "give the name of the variable that holds it");
  }
  return {SecretRef::Kind::env, std::move(name)};
}

}  // namespace penstock::policy::loader
