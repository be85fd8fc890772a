#include "policy/loader/presets.hpp"

#include <fmt/core.h>

#include "policy/loader/extra_rules.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/json.hpp"
#include "proxy/cli/output.hpp"

namespace penstock::cli {
namespace {

using policy::loader::EmbeddedPreset;

JsonObject heading_of(const EmbeddedPreset& preset) {
  return JsonObject().text("name", preset.name).text("summary", preset.summary());
}

void list(bool as_json) {
  std::vector<JsonObject> all;
  for (const EmbeddedPreset& preset : policy::loader::embedded_presets()) {
    all.push_back(heading_of(preset));
    if (!as_json) fmt::print("{:<13}{}\n", preset.name, preset.summary());
  }
  if (as_json) JsonObject().list("presets", all).print();
}

void print_text(const EmbeddedPreset& preset, const policy::Machine& machine) {
  fmt::print("{}", preset.text);
  const auto mirrors = policy::loader::configured_mirrors(preset.name, machine);
  if (!mirrors) return;
  if (mirrors->empty()) fmt::print("# This machine's settings name no registry.\n");
  for (const std::string& url : *mirrors) fmt::print("# On this machine: {}\n", url);
}

void print_json(const EmbeddedPreset& preset, const policy::Machine& machine) {
  std::vector<JsonObject> rules;
  if (policy::Tool tool; policy::add_rules(tool, {}, {std::string(preset.name)}, {}, machine)) {
    for (const policy::Rule& rule : tool.allow) {
      rules.push_back(JsonObject().text("host", rule.host.to_string()).text("matches", rule.describe()));
    }
  }
  heading_of(preset).text("yaml", preset.text).list("rules", rules).print();
}

}  // namespace

Exit presets(const Options& options) {
  if (options.presets.empty()) {
    list(options.json);
    return Exit::yes;
  }
  const Result<EmbeddedPreset> preset = policy::loader::find_preset(options.presets.front());
  if (!preset) return fail(preset.error().message);
  (options.json ? print_json : print_text)(*preset, policy::this_machine());
  return Exit::yes;
}

}  // namespace penstock::cli
