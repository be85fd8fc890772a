#include "policy/diff/diff.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "policy/load/includes.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/os/file.hpp"

namespace penstock::cli {
namespace {

using policy::Change;

struct Words {
  std::string_view name;
  std::string_view heading;
};

Words words_for(Change::Kind kind) {
  constexpr Words all[] = {
      {"allowed", "Newly allowed"},       {"credentialed", "Newly credentialed"},    {"unlimited", "Newly unlimited"},
      {"loosened", "Otherwise loosened"}, {"unsure", "Unsure, so counted as wider"}, {"denied", "Newly denied"}};
  return all[static_cast<int>(kind)];
}

void print_text(const std::vector<Change>& changes, bool widens) {
  const Change* previous = nullptr;
  for (const Change& change : changes) {
    if (previous == nullptr || previous->kind != change.kind) {
      fmt::print("{}{}\n", previous == nullptr ? "" : "\n",
                 paint(stdout, change.widens() ? Colour::red : Colour::green, words_for(change.kind).heading));
    }
    fmt::print("  {}{}\n", change.tool.empty() ? "" : change.tool + ": ", printable(change.what));
    if (!change.example.empty()) fmt::print("    for example {}\n", printable(change.example));
    previous = &change;
  }
  fmt::print("{}{}\n", changes.empty() ? "" : "\n",
             widens ? "The new policy is wider, or may be." : "Nothing is widened.");
}

void print_as_json(const std::vector<Change>& changes, bool widens) {
  boost::json::array listed;
  for (const Change& change : changes) {
    boost::json::object json{
        {"kind", words_for(change.kind).name}, {"widens", change.widens()}, {"message", as_json_text(change.what)}};
    if (!change.tool.empty()) json["tool"] = change.tool;
    if (!change.example.empty()) json["example"] = as_json_text(change.example);
    listed.push_back(std::move(json));
  }
  print_json({{"widened", widens}, {"changes", std::move(listed)}});
}

}  // namespace

Exit diff(const Options& options) {
  const Result<policy::Policy> before = policy::whole(policy::load_file(options.old_policy));
  if (!before) return fail(before.error().message);
  const Result<policy::Policy> after = policy::whole(policy::load_file(options.new_policy));
  if (!after) return fail(after.error().message);
  // Else a team's change would be compared with itself, and pass.
  for (const policy::Include& include : before->includes) {
    const auto is_same_file = [&](const policy::Include& other) {
      return real_path(other.path) == real_path(include.path);
    };
    if (std::ranges::none_of(after->includes, is_same_file)) continue;
    warn(fmt::format(
        "both policies include the same {}; to compare a team's change, give each its own copy of the directory",
        include.path));
    break;
  }
  const std::vector<Change> changes = policy::compare(*before, *after, system_clock().wall_time());
  const bool widens = std::ranges::any_of(changes, &Change::widens);
  (options.json ? print_as_json : print_text)(changes, widens);
  return widens ? Exit::no : Exit::yes;
}

}  // namespace penstock::cli
