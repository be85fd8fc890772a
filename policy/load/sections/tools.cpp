#include <algorithm>
#include <iterator>
#include <map>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/decide/identify.hpp"
#include "policy/load/sections/sections.hpp"
#include "policy/load/values.hpp"

namespace penstock::policy::loader {
namespace {

constexpr std::size_t max_pairs_in_match = 1024;

std::vector<std::uint32_t> read_uids(const Node& node) {
  std::vector<std::uint32_t> uids;
  for (const Node* item : read_filled_list(node, "uid")) {
    const std::optional<std::uint64_t> uid = parse_unsigned(read_text(*item, "a user id"));
    if (!uid || *uid >= UINT32_MAX)
      fail(item->position, "this is not a user id", "write the number that `id -u USER` prints");
    uids.push_back(static_cast<std::uint32_t>(*uid));
  }
  return uids;
}

std::string read_program(const Node& node, const Context& context) {
  const std::string_view name = read_text(node, "a program");
  if (name.starts_with('/') || name.starts_with("~/")) return read_file_path(node, context);
  if (name.find_first_of("/* \t") == std::string_view::npos) return std::string(name);
  fail(node.position, "this is not a program's name",
       "write one name, such as git, or a whole path; list several in [ ]");
}

void read_programs(const Node& node, const Fields& fields, Match& match, const Context& context) {
  fields.forbid({"source", "token", "uid"}, "cannot share a match with 'program'", "write a match for each");
  for (const Node* item : read_filled_list(node, "program")) match.programs.push_back(read_program(*item, context));
  if (const Node* under = fields.find("under")) {
    for (const Node* item : read_list(*under)) match.under.emplace_back(read_name(*item));
  }
}

Match read_match(const Node& node, const Context& context) {
  const Fields fields(node, "match", {"source", "token", "uid", "program", "under"});
  if (node.entries.empty()) {
    fail(node.position, "this match is empty", "give it a 'source', a 'token', a 'uid' or a 'program'");
  }
  Match match{.location = context.locate(node)};
  if (const Node* programs = fields.find("program")) {
    if (context.is_included)
      fields.forbid({"program"}, "is not for an included file", "define the tool in the root policy");
    read_programs(*programs, fields, match, context);
  } else {
    fields.forbid({"under"}, "has no meaning without 'program'", "add that, or remove it");
  }
  if (const Node* token = fields.find("token")) match.token = read_secret_ref(*token, "token", context);
  if (const Node* source = fields.find("source")) match.sources = read_networks(*source, "source");
  if (const Node* uid = fields.find("uid")) match.uids = read_uids(*uid);
  if (match.uids.size() > 1 && match.uids.size() * match.sources.size() > max_pairs_in_match) {
    fail(node.position, "this match has more than 1,024 pairs of uid and source", "use wider ranges, or only 'uid'");
  }
  return match;
}

// A token comes with its tool's name, and the narrower of two claims wins, so only equal claims can tie.
void check_no_ties(const std::vector<Tool>& tools) {
  std::map<Claim, std::pair<const Tool*, int>> owners;
  for (const Tool& tool : tools) {
    for (const Match& match : tool.matches) {
      for (const Claim& claim : claims_of(match)) {
        const auto [owner, line] = owners.try_emplace(claim, &tool, match.location.line).first->second;
        if (owner == &tool) continue;
        fail({match.location.line, match.location.column},
             fmt::format("{} also identifies the tool {} on line {}", claim.to_string(), mention(owner->name), line),
             claim.uid ? "run each tool as its own user, or add a token" : "narrow one of the ranges, or add a token");
      }
    }
  }
}

void check_programs(const std::vector<Tool>& tools, const Context& context) {
  std::map<std::string_view, const Tool*> owners;
  for (const Tool& tool : tools) {
    for (const Match& match : tool.matches) {
      const Position position{match.location.line, match.location.column};
      if (tool.grant_only && !match.programs.empty()) {
        fail(position, "a tool that is 'grant_only' cannot match a 'program'", "remove one of the two");
      }
      for (const std::string& name : match.under) {
        if (context.tools.contains(name)) continue;
        fail(position, fmt::format("'under' names the unknown tool {}", mention(name)),
             suggest(name, {context.tools.begin(), context.tools.end()}));
      }
      for (const std::string& program : match.programs) {
        const Tool* owner = owners.try_emplace(program, &tool).first->second;
        if (owner == &tool) continue;
        fail(position, fmt::format("the program {} belongs to the tool {} too", mention(program), mention(owner->name)),
             "list it under one tool");
      }
    }
  }
}

std::vector<std::pair<std::string, std::string>> read_environment(const Node& node) {
  std::vector<std::pair<std::string, std::string>> variables;
  for (const auto& [name, value] : read_named(node, "env")) {
    if (!value->is_scalar() || value->text.find('\0') != std::string::npos) {
      fail(value->position, "a variable's value must be text", "put it in quotes, or write \"\" for an empty one");
    }
    variables.emplace_back(read_variable_name(*name), value->text);
  }
  return variables;
}

FileRules read_files(const Node& node, const Context& context) {
  const Fields fields(node, "files", {"hide", "read_only", "writable"});
  const auto read_paths = [&](std::string_view key) {
    std::vector<std::string> paths;
    const Node* list = fields.find(key);
    if (list == nullptr) return paths;
    // YAML takes a bare ~ for nothing.
    if (list->is_null() || std::ranges::any_of(list->items, &Node::is_null))
      fail(list->position, "this names no path", "list some, and write the home as \"~\"");
    for (const Node* item : read_list(*list)) {
      const std::string_view path = read_text(*item, "a path");
      if (path.find("**") != std::string_view::npos) {
        fail(item->position, "** is not supported here", "name a directory, or write one * for each level");
      }
      if (path.starts_with('~') && path != "~" && !path.starts_with("~/")) {
        fail(item->position, "~ stands only for your own home", "write ~/PATH, or the whole path");
      }
      const Node written{
          .kind = Node::Kind::scalar, .position = item->position, .text = path == "~" ? "~/" : item->text};
      const bool is_relative = !path.starts_with('~') && !path.starts_with('$');
      paths.push_back(is_relative ? std::string(path) : read_file_path(written, context));
    }
    return paths;
  };
  return {read_paths("hide"), read_paths("read_only"), read_paths("writable")};
}

Tool read_tool(const Node& name, const Node& node, Context& context) {
  if (node.is_list() && (name.text == "allow" || name.text == "deny")) {
    fail(name.position, "rules belong to a tool", "indent them under a tool's name, such as 'default:'");
  }
  const Fields fields(
      node, "tool",
      {"allow", "deny", "match", "limits", "env", "enforce", "ask", "grant_only", "files", "freeze_after"});
  Tool tool{.name = std::string(read_name(name)), .location = context.locate(name)};
  tool.ceiling = context.ceiling;
  tool.is_included = context.is_included;
  context.tool = tool.name;
  if (context.is_included)
    fields.forbid({"files"}, "is not for an included file", "define the tool in the root policy");
  if (const Node* matches = fields.find("match")) {
    for (const Node* item : read_list(*matches)) tool.matches.push_back(read_match(*item, context));
  }
  if (const Node* enforce = fields.find("enforce")) tool.enforce = read_bool(*enforce);
  if (const Node* ask = fields.find("ask")) {
    tool.ask = read_bool(*ask);
    if (tool.ask && !tool.enforce)
      fail(ask->position, "with 'enforce: false' there is nothing to ask about", "remove one of the two");
  }
  std::map<std::string, int> names;
  if (const Node* allow = fields.find("allow"))
    tool.allow = read_rules(*allow, Effect::allow, Layer::tool, tool.name, names, context);
  if (const Node* deny = fields.find("deny"))
    tool.deny = read_rules(*deny, Effect::deny, Layer::tool, tool.name, names, context);
  if (const Node* limits = fields.find("limits")) tool.limits = read_limits(*limits);
  if (tool.ceiling) std::ranges::copy(tool.ceiling->rules.limits, std::back_inserter(tool.limits));
  if (const Node* freeze = fields.find("freeze_after")) tool.freeze_after = read_freeze_after(*freeze);
  if (const Node* env = fields.find("env")) tool.env = read_environment(*env);
  if (const Node* only = fields.find("grant_only")) tool.grant_only = read_bool(*only);
  if (const Node* files = fields.find("files")) tool.files = read_files(*files, context);
  prepare(tool);
  check_modes(tool);
  return tool;
}

}  // namespace

std::vector<Tool> read_tools(const Node& node, Context& context) {
  std::vector<Tool> tools;
  for (const auto& [name, value] : read_named(node, "tools")) {
    tools.push_back(read_tool(*name, *value, context));
    context.tools.insert(name->text);
  }
  check_no_ties(tools);
  check_programs(tools, context);
  return tools;
}

}  // namespace penstock::policy::loader
