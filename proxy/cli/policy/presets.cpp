#include "policy/load/presets.hpp"

#include <fmt/format.h>

#include "policy/load/amend/extra_rules.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"

namespace penstock::cli {
namespace {

using policy::loader::EmbeddedPreset;

boost::json::object heading_of(const EmbeddedPreset& preset) {
  return boost::json::object{{"name", preset.name}, {"summary", preset.summary()}};
}

void list(bool as_json) {
  boost::json::array all;
  for (const EmbeddedPreset& preset : policy::loader::embedded_presets()) {
    all.push_back(heading_of(preset));
    if (!as_json) fmt::print("{:<13}{}\n", preset.name, preset.summary());
  }
  if (as_json) print_json({{"presets", all}});
}

void print_text(const EmbeddedPreset& preset, const policy::Machine& machine) {
  fmt::print("{}", preset.text);
  const auto mirrors = policy::loader::configured_mirrors(preset.name, machine);
  if (!mirrors) return;
  if (mirrors->empty()) fmt::print("# This machine's settings name no registry.\n");
  for (const std::string& url : *mirrors) fmt::print("# On this machine: {}\n", url);
}

void print_as_json(const EmbeddedPreset& preset, const policy::Machine& machine) {
  boost::json::array rules;
  if (policy::Tool tool; policy::add_rules(tool, {}, {std::string(preset.name)}, {}, machine)) {
    for (const policy::Rule& rule : tool.allow) {
      rules.push_back(boost::json::object{{"host", rule.host.to_string()}, {"matches", rule.describe()}});
    }
  }
  boost::json::object json = heading_of(preset);
  json.insert({{"yaml", preset.text}, {"rules", rules}});
  print_json(json);
}

}  // namespace

Exit presets(const Options& options) {
  if (options.presets.empty()) {
    list(options.json);
    return Exit::yes;
  }
  const Result<EmbeddedPreset> preset = policy::loader::find_preset(options.presets.front());
  if (!preset) return fail(preset.error().message);
  (options.json ? print_as_json : print_text)(*preset, policy::this_machine());
  return Exit::yes;
}

}  // namespace penstock::cli
