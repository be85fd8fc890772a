#include "policy/load/presets.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include <fmt/format.h>

#include "policy/load/registries.hpp"
#include "policy/load/rule_scope.hpp"
#include "policy/load/sections/sections.hpp"
#include "policy/rules/paths/path_readings.hpp"

namespace penstock::policy::loader {
namespace {

Fields preset_file(std::string_view name) {
  // Each is parsed when it is first used, since parsing them all would slow every start.
  static std::mutex mutex;
  static std::map<std::size_t, Document> documents;
  const auto index = static_cast<std::size_t>(std::ranges::find(preset_names(), name) - preset_names().begin());
  const std::scoped_lock lock(mutex);
  const Document& document = documents.try_emplace(index, embedded_presets()[index].text).first->second;
  return {document.root(), "preset file", {"api", "account", "login", "storage", "telemetry", "mirror"}};
}

void add_fixed_rules(const Node* list, Entrance entrance, std::vector<Rule>& rules, Context& context) {
  if (list == nullptr) return;
  for (const Node* item : read_list(*list)) {
    for (Rule& rule : read_rule(*item, Effect::allow, context)) {
      rule.entrance = entrance;
      rules.push_back(std::move(rule));
    }
  }
}

std::string to_url(const Target& target) {
  const std::string host = target.host.to_string();
  const bool needs_brackets = host.find(':') != std::string::npos && !host.starts_with('[');
  return fmt::format("{}://{}{}{}", target.scheme == Target::Scheme::https ? "https" : "http",
                     needs_brackets ? '[' + host + ']' : host, target.port ? fmt::format(":{}", *target.port) : "",
                     target.path);
}

// A setting that cannot be a rule (a file: source, a wildcard) names no registry.
std::optional<Target> to_registry(std::string url) {
  const auto separator = url.find("://");
  if (separator == std::string::npos) return std::nullopt;
  const auto host = separator + 3;
  if (const auto at = url.rfind('@', url.find('/', host)); at != std::string::npos && at >= host) {
    url.erase(host, at + 1 - host);
  }
  try {
    Target target = read_target(Node{}, url);
    if (target.host.is_wildcard() || (!target.path.empty() && !PathPattern::parse(target.path))) return std::nullopt;
    while (target.path.ends_with('/')) target.path.pop_back();
    return target;
  } catch (const Mistake&) {
    return std::nullopt;
  }
}

const std::vector<Target>& configured_registries(std::string_view preset, Context& context) {
  const auto [entry, is_new] = context.registries.try_emplace(preset);
  std::vector<Target>& targets = entry->second;
  if (!is_new) return targets;
  for (std::string& url : preset == "npm" ? npm_registries(context.machine) : apt_repositories(context.machine)) {
    const auto target = to_registry(std::move(url));
    if (target && std::ranges::count(targets, *target) == 0) targets.push_back(*target);
  }
  return targets;
}

std::vector<Target> choose_mirrors(const Fields& rule, std::string_view preset, Context& context) {
  std::vector<Target> mirrors;
  if (const Node* hosts = rule.find("host")) {
    for (const Node* host : read_filled_list(*hosts, "host")) {
      mirrors.push_back(read_target(*host, read_text(*host, "a mirror's host or URL")));
    }
    return mirrors;
  }
  mirrors = configured_registries(preset, context);
  if (mirrors.empty() && !context.is_built_in) {
    fail(rule.find("preset")->position,
         fmt::format("the {0} preset has no host built in, and this machine's {0} settings name no registry", preset),
         "add 'host' with the registry's name or URL");
  }
  return mirrors;
}

void add_mirror_rules(const Fields& written, Target mirror, const Node& shapes, std::vector<Rule>& rules,
                      Context& context) {
  while (mirror.path.ends_with('/')) mirror.path.pop_back();
  // A mirror that is set up with http may redirect to https.
  if (mirror.scheme == Target::Scheme::http) mirror.scheme = Target::Scheme::none;
  const Node& origin = *written.find(written.find("host") != nullptr ? "host" : "preset");
  for (const Node* item : read_list(shapes)) {
    const Fields shape(*item, "mirror rule", {"methods", "paths"});
    Rule rule{.host = mirror.host,
              .ports = ports_of(mirror, Effect::allow),
              .methods = read_method_set(shape.need("methods", "GET"))};
    read_ports(written, mirror, rule);
    for (const Node* path : read_list(shape.need("paths", "/**"))) {
      const std::string pattern = mirror.path + path->text;
      if (pattern != "/**") rule.paths.push_back(read_path_pattern(origin, pattern, context));
    }
    rules.push_back(std::move(rule));
  }
}

}  // namespace

const std::vector<std::string_view>& preset_names() {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all;
    for (const EmbeddedPreset& preset : embedded_presets()) all.push_back(preset.name);
    return all;
  }();
  return names;
}

Result<EmbeddedPreset> find_preset(std::string_view name) {
  try {
    return embedded_presets()[read_choice({.kind = Node::Kind::scalar, .text = std::string(name)}, "preset",
                                          preset_names())];
  } catch (const Mistake& mistake) {
    return Error{Reason::bad_configuration, mistake.message};
  }
}

std::optional<std::vector<std::string>> configured_mirrors(std::string_view preset, const Machine& machine) {
  if (preset_file(preset).find("api") != nullptr) return std::nullopt;
  Context context{.machine = machine};
  std::vector<std::string> urls;
  std::ranges::transform(configured_registries(preset, context), std::back_inserter(urls), to_url);
  return urls;
}

const std::vector<Rule>& telemetry_rules() {
  static const std::vector<Rule> all = [] {
    const Machine machine;
    Context context{.machine = machine};
    std::vector<Rule> rules;
    for (const std::string_view name : preset_names()) {
      add_fixed_rules(preset_file(name).find("telemetry"), Entrance::none, rules, context);
    }
    for (Rule& rule : rules) rule.id = "telemetry";
    return rules;
  }();
  return all;
}

bool is_telemetry(const Host& host, std::string_view path) {
  return std::ranges::any_of(telemetry_rules(), [&](const Rule& rule) {
    if (!rule.host.matches(host)) return false;
    return rule.paths.empty() || (check_path(path) && rule.paths.front().surely_matches(PathReadings(path)));
  });
}

PresetRules read_preset(const Fields& rule, Context& context) {
  const Node& written = rule.need("preset", "pypi");
  if (written.is_list()) fail(written.position, "a rule has one preset", "write '- preset: NAME' for each");
  const std::string_view name = preset_names()[read_choice(written, "preset", preset_names())];
  rule.forbid({"methods", "paths"}, "cannot change a preset", "remove it, and narrow the preset with a deny rule");
  const bool has_mirror = rule.find("host") != nullptr;
  if (!has_mirror) rule.forbid({"ports"}, "applies only to a preset's mirror", "add 'host', or remove it");

  const Fields preset = preset_file(name);
  if (preset.find("mirror") == nullptr) {
    rule.forbid({"host"}, fmt::format("names a registry's mirror, and the {} preset is no registry's", name),
                fmt::format("write rules for that host; `penstock presets {}` shows these", name));
  }
  PresetRules rules;
  if (has_mirror || preset.find("api") == nullptr) {
    for (const Target& mirror : choose_mirrors(rule, name, context)) {
      add_mirror_rules(rule, mirror, preset.need("mirror", "[]"), rules.api, context);
    }
  } else {
    add_fixed_rules(preset.find("api"), Entrance::key, rules.api, context);
    add_fixed_rules(preset.find("account"), Entrance::login, rules.storage, context);
    add_fixed_rules(preset.find("login"), Entrance::sign_in, rules.storage, context);
    add_fixed_rules(preset.find("storage"), Entrance::none, rules.storage, context);
  }
  for (Rule& each : rules.api) each.preset = name;
  for (Rule& each : rules.storage) each.preset = name;
  return rules;
}

}  // namespace penstock::policy::loader
