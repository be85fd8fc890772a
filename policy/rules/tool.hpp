#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "policy/rules/credentials/secret_ref.hpp"
#include "policy/rules/limit.hpp"
#include "policy/rules/location.hpp"
#include "policy/rules/rule.hpp"
#include "policy/rules/rule_index.hpp"

namespace penstock::policy {

/// The tool of a client that nothing else identifies.
inline constexpr std::string_view default_tool_name = "default";

/// One way to recognise a tool. Every key that is set must hold.
struct Match {
  Location location;
  std::optional<SecretRef> token;
  std::vector<Cidr> sources;        // Any of them. Empty: not set.
  std::vector<std::uint32_t> uids;  // Likewise.
  // These two are for `run`, and stand alone.
  std::vector<std::string> programs;  // Names on the PATH, or absolute paths.
  std::vector<std::string> under;     // The tools that may start them as this one, besides the run's own.
};

/// How `run` changes its default view of the files. Each is a glob: absolute, or relative to the project.
struct FileRules {
  std::vector<std::string> hide;
  std::vector<std::string> read_only;
  std::vector<std::string> writable;

  bool operator==(const FileRules&) const = default;
};

struct Bounds;

struct Tool {
  std::string name;
  Location location;
  std::vector<Match> matches;  // Any of them.
  bool enforce = true;
  bool ask = false;  // A request that no rule matches waits for a person.
  std::vector<Rule> allow;
  std::vector<Rule> deny;
  std::vector<Limit> limits;  // Its own, and the ceiling's.
  std::vector<std::pair<std::string, std::string>> env;
  bool grant_only = false;
  FileRules files;
  std::optional<Limit> freeze_after;      // This many refusals freeze a grant.
  std::shared_ptr<const Bounds> ceiling;  // May be null.
  bool is_included = false;               // It comes from a team's file.

  RuleIndex allow_index;
  RuleIndex deny_index;
  bool has_binding_rules = false;
  bool has_schedules = false;  // In its own rules or the ceiling's.
  /// With `enforce: false`: by position in `allow`, a rule that keeps nothing but the addresses which that one reaches.
  std::map<std::size_t, Rule> stand_ins;
};

/// The ceiling, or the scope of a grant: rules that allow nothing themselves, and that a request must pass as well.
struct Bounds {
  Layer layer;
  bool has_allow = false;  // If not, only the deny rules bound a request.
  Tool rules;
};

/// Whether a process of a run becomes this tool by starting some program.
bool has_programs(const Tool& tool);
/// Whether any of its requests may wait for a person.
bool asks_a_person(const Tool& tool);

/// Builds the indexes and sets each Limit::key. Call it once the name, rules and limits are in place.
void prepare(Tool& tool);

}  // namespace penstock::policy
