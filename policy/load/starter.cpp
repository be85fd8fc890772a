#include "policy/load/starter.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "policy/base/encoding.hpp"
#include "policy/load/presets.hpp"
#include "policy/load/program_files.hpp"

namespace penstock::policy {
namespace {

using namespace loader;

struct ModelKey {
  std::string_view name;
  std::string_view agent;  // Takes the key too, as the preset called `name` does.
  std::string_view variable;
  std::string_view inject;
};

constexpr ModelKey model_keys[] = {{"anthropic", "claude-code", "ANTHROPIC_API_KEY", "{header: x-api-key}"},
                                   {"openai", "codex", "OPENAI_API_KEY", "bearer"},
                                   {"gemini", "gemini-cli", "GEMINI_API_KEY", "{header: x-goog-api-key}"}};

constexpr std::string_view outline =
    R"(# What a sandbox may reach. Nothing listed means nothing allowed.
#   penstock check                 validates this file and runs its tests
#   penstock explain METHOD URL    says which rule decides a request
#   penstock presets [NAME]        shows the presets
version: 1

tools:
  default:
    allow:
{rules}
      # A rule of your own is a line, or a mapping:
      # - GET docs.python.org
      # - {{host: api.example.com, methods: [GET, POST], paths: [/v1/**], limits: {{requests: 60/min}}}}
      # - {{host: github.com, git: {{repos: [acme/app], push: [agent/*]}}}}
    # A deny rule wins over any allow rule.
    deny: []
{packages}
# The proxy adds these to the requests of the rules that name them. The sandbox never holds them.
credentials:
{credentials}
tests:
  - {{request: "POST https://unlisted.example/", expect: deny}}
)";

constexpr std::string_view packages_outline = R"(
  # Under `run`, these programs and all that they start get only these rules, and never the agent's key.
  {name}:
    match: {{program: [{programs}]}}
    allow:
{rules})";

constexpr const char* known_managers[] = {"npm", "npx", "pnpm",   "yarn",  "pip", "pip3", "pipx",
                                          "uv",  "uvx", "poetry", "cargo", "go",  "mvn",  "gradle"};

bool is_for_an_agent(std::string_view preset) { return std::ranges::count(model_keys, preset, &ModelKey::agent) != 0; }

std::vector<std::string> default_presets() {
  const Document document(embedded_default_policy());
  const Fields policy(document.root(), "policy", {"version", "tools"});
  const Fields tool(*policy.find("tools")->entries.front().value, "tool", {"allow"});
  std::vector<std::string> names;
  for (const Node* rule : read_list(*tool.find("allow"))) names.push_back(rule->entries.front().value->text);
  return names;
}

class Starter {
 public:
  explicit Starter(const Machine& machine) : machine_(machine) {}

  /// False if the preset needs a registry that the machine does not name. It is then written as a comment.
  bool add(const EmbeddedPreset& preset) {
    if (!added_.insert(preset.name).second) return true;
    rules_ += fmt::format("      # {}\n", preset.summary());
    const auto mirrors = configured_mirrors(preset.name, machine_);
    if (mirrors && mirrors->empty()) {
      rules_ += fmt::format("      # - {{preset: {}, host: \"https://YOUR-REGISTRY/\"}}\n", preset.name);
      return false;
    }
    rules_ += fmt::format("      - preset: {}\n", preset.name);
    if (mirrors) add_mirrors(*mirrors);
    for (const ModelKey& key : model_keys) {
      if (key.name == preset.name || key.agent == preset.name) add_key(key);
    }
    return true;
  }

  /// Those of the built-in policy that have been added, or else all of them.
  void add_packages_tool() {
    std::vector<std::string> registries = default_presets();
    if (std::ranges::any_of(registries, [this](const std::string& name) { return added_.contains(name); })) {
      std::erase_if(registries, [this](const std::string& name) { return !added_.contains(name); });
    }
    if (added_.contains("github-read")) registries.emplace_back("github-read");  // A dependency may be a repository.
    Starter tool(machine_);
    for (const std::string& name : registries) tool.add(*find_preset(name));
    packages_ = fmt::format(packages_outline, fmt::arg("name", packages_tool_name), fmt::arg("rules", tool.rules_),
                            fmt::arg("programs", fmt::format("{}", fmt::join(package_managers(machine_), ", "))));
  }

  std::string text() const {
    constexpr std::string_view sample = "  # example: {source: {env: EXAMPLE_TOKEN}, inject: bearer}\n";
    return fmt::format(outline, fmt::arg("rules", rules_), fmt::arg("packages", packages_),
                       fmt::arg("credentials", credentials_.empty() ? sample : std::string_view(credentials_)));
  }

 private:
  void add_mirrors(const std::vector<std::string>& urls) {
    rules_ += "        # From this machine's settings. On a private network, add `addresses: [CIDR]`.\n        host:\n";
    for (const std::string& url : urls) {
      rules_ += "          - ";
      append_json_string(rules_, url);
      rules_ += '\n';
    }
  }

  // A credential whose variable is unset would stop the proxy from starting.
  void add_key(const ModelKey& key) {
    const std::string_view comment = machine_.variable(key.variable).empty() ? "# " : "";
    rules_ += fmt::format("        {}credential: {}\n", comment, key.name);
    if (!added_.insert(key.variable).second) return;
    credentials_ +=
        fmt::format("  {}{}: {{source: {{env: {}}}, inject: {}}}\n", comment, key.name, key.variable, key.inject);
  }

  const Machine& machine_;
  std::set<std::string_view> added_;  // Presets and variables.
  std::string rules_;
  std::string packages_;
  std::string credentials_;
};

}  // namespace

Result<std::string> starter_policy(const std::vector<std::string>& presets, std::string_view schema,
                                   const Machine& machine) {
  Starter starter(machine);
  bool has_agent = false;
  for (const std::string& name : presets.empty() ? default_presets() : presets) {
    const Result<EmbeddedPreset> preset = find_preset(name);
    if (!preset) return preset.error();
    has_agent = has_agent || is_for_an_agent(preset->name);
    if (starter.add(*preset) || presets.empty()) continue;
    return Error{Reason::bad_configuration,
                 fmt::format("the {0} preset has no host built in, and this machine's {0} settings name no registry; "
                             "name one there, or leave the preset out and add it with 'host' afterwards",
                             preset->name)};
  }
  if (has_agent) starter.add_packages_tool();
  return (schema.empty() ? "" : fmt::format("# yaml-language-server: $schema={}\n", schema)) + starter.text();
}

std::string built_in_as_starter(std::string_view agent_preset, const Machine& machine) {
  // The preset finds its own key. To name a variable would stop the runs that lack it.
  Machine keyless = machine;
  for (const ModelKey& key : model_keys) keyless.environment.erase(std::string(key.variable));
  Starter starter(keyless);
  if (!agent_preset.empty()) starter.add(*find_preset(agent_preset));
  for (const std::string& name : default_presets()) starter.add(*find_preset(name));
  if (!agent_preset.empty()) starter.add_packages_tool();
  return starter.text();
}

std::vector<std::string> package_managers(const Machine& machine) {
  std::vector<std::string> found(std::begin(known_managers), std::end(known_managers));
  std::erase_if(found, [&](const std::string& name) { return files_of_program(name, machine).empty(); });
  if (found.empty()) found.emplace_back(known_managers[0]);
  return found;
}

}  // namespace penstock::policy
