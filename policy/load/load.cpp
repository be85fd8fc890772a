#include "policy/load/load.hpp"

#include <fmt/format.h>

#include "policy/load/chosen_file.hpp"
#include "policy/load/embedded.hpp"
#include "policy/load/sections/sections.hpp"
#include "policy/yaml/fields.hpp"
#include "policy/yaml/units.hpp"
#include "proxy/os/file.hpp"

namespace penstock::policy {
namespace {

using namespace loader;

// Before the keys are checked, because another version may have other keys.
void check_version(const Node& root) {
  for (const auto& [key, value] : root.entries) {
    if (key->text == "version" && parse_count(read_text(*value, "the version")) != 1) {
      fail(value->position, "this penstock reads only version 1", "write 'version: 1', or upgrade penstock");
    }
  }
}

Policy read_policy(const Node& root, Context& context) {
  if (root.is_null()) fail({}, "the policy is empty", "start with 'version: 1' and 'tools:'");
  check_version(root);
  const Fields fields(
      root, "policy",
      {"version", "tools", "credentials", "prices", "redaction", "audit", "server", "upstream", "tests"});
  fields.need("version", "1");
  const Node absent;
  const auto section = [&](std::string_view key) -> const Node& {
    const Node* node = fields.find(key);
    return node != nullptr ? *node : absent;
  };

  Policy policy{.file = context.file};
  policy.credentials = read_credentials(section("credentials"), context);
  policy.tools = read_tools(fields.need("tools", "{default: {allow: [example.com]}}"), context);
  policy.prices = read_prices(section("prices"));
  policy.redaction = read_redaction(section("redaction"), context);
  policy.audit = read_audit(section("audit"), context);
  policy.server = read_server(section("server"), context);
  policy.upstream = read_upstream(section("upstream"), context);
  policy.tests = read_tests(section("tests"), policy, context);
  return policy;
}

Result<Policy> load(std::string_view text, Context context) {
  try {
    const Document document(text);
    return read_policy(document.root(), context);
  } catch (const Mistake& mistake) {
    const Location location{context.file, mistake.position.line, mistake.position.column};
    return Error{Reason::bad_configuration, fmt::format("{}: {}", location.to_string(), mistake.message)};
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

Result<Policy> load_text(std::string_view text, const std::string& file_name, const Machine& machine) {
  return load(text, {.file = file_name, .machine = machine});
}

Result<Policy> load_file(const std::string& path, const Machine& machine) {
  const auto text = read_file(path, max_policy_bytes);
  if (!text) return text.error();
  return load_text(*text, path, machine);
}

Result<Policy> load_chosen(const std::optional<std::string>& flag, const Machine& machine) {
  if (const std::optional<std::string> path = chosen_file(flag, machine)) return load_file(*path, machine);
  return load(embedded_default_policy(), {.file = std::string(built_in_file), .machine = machine, .is_built_in = true});
}

}  // namespace penstock::policy
