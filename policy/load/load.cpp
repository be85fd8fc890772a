#include "policy/load/load.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/load/chosen_file.hpp"
#include "policy/load/embedded.hpp"
#include "policy/load/includes.hpp"
#include "policy/load/sections/replica.hpp"
#include "policy/load/sections/sections.hpp"
#include "policy/protocols/coverage.hpp"
#include "policy/yaml/fields.hpp"
#include "policy/yaml/units.hpp"
#include "proxy/os/file.hpp"

namespace penstock::policy {
namespace loader {

void check_version(const Node& root) {
  for (const auto& [key, value] : root.entries) {
    if (key->text == "version" && parse_count(read_text(*value, "the version")) != 1) {
      fail(value->position, "this penstock reads only version 1", "write 'version: 1', or upgrade penstock");
    }
  }
}

void note_settings(const Node& root, Policy& policy) {
  for (const auto& [section, content] : root.entries) {
    if (section->text == "version" || section->text == "tests" || section->text == "ceiling") continue;
    if (!content->is_map()) policy.settings[section->text] = canonical_text(*content);
    for (const auto& [name, value] : content->entries) {
      const std::string key = section->text + '.' + name->text;
      if (section->text != "tools" && section->text != "credentials") {
        policy.settings[key] = canonical_text(*value);
        continue;
      }
      for (const auto& [part, setting] : value->entries) {
        if (part->text != "allow" && part->text != "deny" && part->text != "limits")
          policy.settings[key + '.' + part->text] = canonical_text(*setting);
      }
    }
  }
}

}  // namespace loader

namespace {

using namespace loader;

// Or a team could avoid the budget by leaving `model` out of its own rule.
void check_budgets_can_count(const Bounds& ceiling) {
  const Tool& rules = ceiling.rules;
  if (std::ranges::none_of(rules.limits, &Limit::is_for_models) || reads_model_calls(rules)) return;
  fail({rules.location.line, rules.location.column},
       "'tokens' and 'spend' count only calls that a rule with 'model' reads",
       "add the preset of each model's API to the ceiling's 'allow', or a rule with 'model: {}'");
}

Policy read_policy(const Node& root, Context& context, const IncludeReader& includes) {
  if (root.is_null()) fail({}, "the policy is empty", "start with 'version: 1' and 'tools:'");
  check_version(root);
  const Fields fields(root, "policy",
                      {"version", "tools", "credentials", "prices", "redaction", "audit", "server", "upstream", "tests",
                       "ceiling", "include", "telemetry"});
  fields.need("version", "1");
  const Node absent;
  const auto section = [&](std::string_view key) -> const Node& {
    const Node* node = fields.find(key);
    return node != nullptr ? *node : absent;
  };

  Policy policy{.file = context.file};
  policy.credentials = read_credentials(section("credentials"), context);
  context.includes = policy.includes = read_includes(section("include"), context);
  if (const Node* ceiling = fields.find("ceiling")) {
    if (ceiling->is_null())
      fail(ceiling->position, "the ceiling is empty", "indent 'allow', 'deny' or 'limits' under it");
    context.ceiling = policy.ceiling = read_bounds(*ceiling, Layer::ceiling, "ceiling", context);
  }
  if (policy.ceiling) check_budgets_can_count(*policy.ceiling);
  if (policy.includes.empty()) fields.need("tools", "{default: {allow: [example.com]}}");
  policy.tools = read_tools(section("tools"), context);
  policy.prices = read_prices(section("prices"));
  policy.redaction = read_redaction(section("redaction"), context);
  policy.audit = read_audit(section("audit"), context);
  policy.server = read_server(section("server"), context);
  policy.upstream = read_upstream(section("upstream"), context);
  policy.telemetry = read_telemetry(section("telemetry"), context);
  for (const Replica& replica : policy.server.replicas) {
    if (replica.name == policy.server.replica) become_replica(policy, replica);
  }
  policy.tests = read_tests(section("tests"), policy, context);
  note_settings(root, policy);
  add_teams(policy, context, includes);
  return policy;
}

Result<Policy> load(std::string_view text, Context context, const IncludeReader& includes = {}) {
  try {
    const Document document(text);
    Policy policy = read_policy(document.root(), context, includes);
    policy.digest = short_digest(text);
    for (const Include& include : policy.includes)
      policy.digest = short_digest(policy.digest + include.text.value_or(""));
    return policy;
  } catch (const Mistake& mistake) {
    return context.error_of(mistake);
  }
}

std::string user_settings_directory(const Machine& machine) {
  if (std::string chosen = machine.path_variable("XDG_CONFIG_HOME"); !chosen.empty()) return chosen;
  const std::string home = machine.path_variable("HOME");
  return home.empty() ? home : home + "/.config";
}

}  // namespace

std::vector<std::string> policy_directories(const Machine& machine) {
  std::vector<std::string> directories;
  for (const std::string& parent : {user_settings_directory(machine), std::string("/etc")}) {
    if (!parent.empty()) directories.push_back(machine.root + parent + "/penstock");
  }
  return directories;
}

Result<Policy> load_text(std::string_view text, const std::string& file_name, const Machine& machine,
                         const IncludeReader& includes) {
  return load(text, {.file = file_name, .machine = machine}, includes);
}

Result<Policy> load_file(const std::string& path, const Machine& machine, const IncludeReader& includes) {
  const auto text = read_file(path, max_policy_bytes);
  if (!text) return text.error();
  return load_text(*text, path, machine, includes);
}

Result<Policy> load_chosen(const std::optional<std::string>& flag, const Machine& machine) {
  if (const std::optional<std::string> path = chosen_file(flag, machine)) return load_file(*path, machine);
  return load(embedded_default_policy(), {.file = std::string(built_in_file), .machine = machine, .is_built_in = true});
}

Result<std::shared_ptr<const Bounds>> load_scope(std::string_view json, const std::string& tool,
                                                 const Machine& machine) {
  Context context{.file = "grant", .machine = machine};
  try {
    return read_bounds(Document(json).root(), Layer::grant, tool, context);
  } catch (const Mistake& mistake) {
    return Error{Reason::bad_request, "in the grant's `allow`, `deny` or `limits`: " + mistake.message};
  }
}

}  // namespace penstock::policy
