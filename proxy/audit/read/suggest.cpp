#include "proxy/audit/read/suggest.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "policy/decide/decision.hpp"
#include "policy/load/amend/extra_rules.hpp"
#include "policy/load/load.hpp"
#include "policy/protocols/registry.hpp"
#include "proxy/audit/read/table.hpp"
#include "proxy/audit/read/traffic.hpp"

namespace penstock::reports {
namespace {

using Lines = std::vector<std::string>;

/// Those that stand for one service on hosts of its own. `github-read`, say, would open every repository.
constexpr const char* registry_presets[] = {"pypi", "cargo", "go", "maven", "docker-hub", "huggingface"};
/// An agent's comes after its API's, so it is used only for what that leaves.
constexpr const char* model_presets[] = {"anthropic", "openai", "gemini", "claude-code", "codex", "gemini-cli"};

/// A YAML scalar for block or flow context, quoted unless it is plainly text.
std::string scalar(std::string_view text) {
  const auto is_plain = [](char c) {
    return is_alphanumeric(c) || std::string_view("/._-*@%+").find(c) != std::string_view::npos;
  };
  constexpr std::string_view keywords[] = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"};
  if (!text.empty() && (is_letter(text.front()) || text.front() == '/') && std::ranges::all_of(text, is_plain) &&
      std::ranges::count(keywords, lower_case(text)) == 0) {
    return std::string(text);
  }
  std::string quoted;
  append_json_string(quoted, text);
  return quoted;
}

std::string flow_list(const std::set<std::string>& values) {
  std::string text;
  for (const std::string& value : values) text.append(text.empty() ? "" : ", ").append(scalar(value));
  return '[' + text + ']';
}

Lines keys_for(const Authority& authority, std::string_view methods = {}, const Globs& globs = {}) {
  Lines keys{"host: " + scalar(authority.host.text()), fmt::format("ports: [{}]", authority.port)};
  if (!methods.empty()) keys.push_back(fmt::format("methods: [{}]", methods));
  if (globs.size() == 1) keys.push_back("paths: " + flow_list(globs));
  if (globs.size() > 1) {
    keys.emplace_back("paths:");
    for (const std::string& glob : globs) keys.push_back("  - " + scalar(glob));
  }
  return keys;
}

std::string rule_text(const Lines& comments, const Lines& keys) {
  std::string text;
  for (const std::string& comment : comments) text += fmt::format("      # {}\n", comment);
  for (const std::string& key : keys) text += fmt::format("      {} {}\n", &key == &keys.front() ? '-' : ' ', key);
  return text;
}

/// The policy's own answer. An address is not judged here: the rule that is written will list it.
bool allows(const policy::Tool& tool, const Authority& to, std::string_view method, std::string_view path) {
  const policy::Decision decision = policy::decide_either(tool, {to.host, to.port, true, method, path});
  return decision.allowed() || decision.refusal->reason == Reason::address_not_allowed;
}

/// Empty if the mirror cannot be a rule's host.
std::optional<policy::Tool> tool_with(std::string_view preset, const std::string& mirror = {}) {
  policy::Tool tool{.name = std::string(preset)};
  const std::string rule = fmt::format("{{preset: {}{}}}", preset, mirror.empty() ? "" : ", " + mirror);
  return policy::add_rules(tool, {rule}, {}, {}, {}) ? std::optional(std::move(tool)) : std::nullopt;
}

/// One tool's allow list.
class AllowList {
 public:
  explicit AllowList(const ToolTraffic& traffic) {
    for (const auto& [key, site] : traffic.sites) sites_.push_back(site);
    for (const char* name : registry_presets) add_preset(name, {});
    for (const char* name : model_presets) add_preset(name, {"REVIEW: write access"});
    for (Site& site : sites_) {
      add_mirrors(site);
      add_rules(site);
    }
  }

  const std::string& text() const { return text_; }

 private:
  static bool is_tunnelled(const Site& site) { return site.paths.empty() && site.fetched_repositories.empty(); }

  /// Takes out of the site what the preset allows, and says whether there was any.
  static bool cover(const std::optional<policy::Tool>& preset, Site& site) {
    if (!preset || !allows(*preset, site.authority, {}, {})) return false;
    std::size_t count = 0;
    for (auto& entry : site.paths) {
      count += std::erase_if(
          entry.second, [&](const std::string& glob) { return allows(*preset, site.authority, entry.first, glob); });
    }
    return count != 0;
  }

  void add(Lines comments, Lines keys, const Site& site) {
    if (!site.programs.empty()) comments.push_back(fmt::format("Used by {}.", fmt::join(site.programs, ", ")));
    for (const std::string& name : site.credentials) {
      comments.push_back(fmt::format("The credential '{}' was used here: define it, and name it in this rule.", name));
    }
    for (const std::string& key : site.bindings) {
      comments.push_back(fmt::format(
          "REVIEW: your policy has a rule with `{}` for this host; keep it, since this rule lacks that check.", key));
    }
    if (!site.addresses.empty()) keys.push_back("addresses: " + flow_list(site.addresses) + "  # REVIEW: not public");
    text_ += rule_text(comments, keys);
  }

  void add_preset(const std::string& name, const Lines& comments) {
    const std::optional<policy::Tool> preset = tool_with(name);
    // A host and port cannot be both inspected and tunnelled.
    const auto clashes = [&](const Site& site) {
      return !site.tunnel_mode.empty() && preset && allows(*preset, site.authority, {}, {});
    };
    if (std::ranges::any_of(sites_, clashes)) return;
    std::optional<Site> all;
    for (Site& site : sites_) {
      if (!cover(preset, site)) continue;
      if (!all) all = Site{site.authority};
      all->addresses.insert(site.addresses.begin(), site.addresses.end());
      all->credentials.insert(site.credentials.begin(), site.credentials.end());
      all->programs.insert(site.programs.begin(), site.programs.end());
      all->bindings.insert(site.bindings.begin(), site.bindings.end());
    }
    if (all) add(comments, {"preset: " + name}, *all);
  }

  void add_mirrors(Site& site) {
    const bool has_usual_port = site.tls && site.authority.port == 443;
    const std::string origin =
        fmt::format("{}://{}", site.tls ? "https" : "http",
                    has_usual_port ? site.authority.host.bracketed() : site.authority.to_string());
    for (const auto& [name, path] : site.mirrors) {
      const std::string host = "host: " + scalar(origin + path);
      if (cover(tool_with(name, host), site)) add({}, {"preset: " + name, host}, site);
    }
  }

  void add_rules(const Site& site) {
    if (!site.tunnel_mode.empty() && is_tunnelled(site)) {
      Lines keys = keys_for(site.authority);
      keys.push_back("mode: " + site.tunnel_mode);
      return add({"REVIEW: a tunnel, which can carry anything both ways and is not scanned"}, keys, site);
    }
    if (!site.tunnel_mode.empty()) {
      text_ += fmt::format("      # {} was also used as a tunnel, which is left out.\n", site.authority.to_string());
    }
    if (!site.fetched_repositories.empty()) {
      Globs endpoints;
      for (const std::string& repository : site.fetched_repositories) {
        endpoints.insert({repository + "/info/refs", repository + "/git-upload-pack"});
      }
      add({"git clone and fetch, but not push"}, keys_for(site.authority, "GET, POST", endpoints), site);
    }
    for (const auto& [method, globs] : site.paths) {
      if (globs.empty()) continue;
      // Writes are not grouped: each stays in sight of whoever reviews them.
      add(is_read(method) ? Lines{} : Lines{"REVIEW: write access"},
          keys_for(site.authority, method, is_read(method) ? grouped(globs) : globs), site);
    }
  }

  std::vector<Site> sites_;
  std::string text_;
};

/// Rules for what a deny rule refused, where a glob or preset of `suggested` would now let it through.
std::string deny_list(const ToolTraffic& traffic, const policy::Tool& suggested) {
  std::map<std::tuple<std::string, std::uint16_t, std::string>, Globs> reopened;
  for (const Denial& denial : traffic.denials) {
    const Authority authority{*Host::parse(denial.host), denial.port};
    const bool is_opaque = policy::find_opaque_rule(suggested, authority.host, authority.port) != nullptr;
    if (is_opaque || denial.method.empty()) {
      if (allows(suggested, authority, {}, {})) reopened[{denial.host, denial.port, ""}];
    } else if (allows(suggested, authority, denial.method, denial.glob)) {
      reopened[{denial.host, denial.port, denial.method}].insert(denial.glob);
    }
  }
  std::string text;
  for (const auto& [key, globs] : reopened) {
    const auto& [host, port, method] = key;
    text += rule_text({}, keys_for({*Host::parse(host), port}, method, globs));
  }
  return text.empty() ? text : "    deny:  # Deny rules refused these, and the rules above would not.\n" + text;
}

std::string match_lines(const policy::Tool& tool) {
  std::string text;
  for (const policy::Match& match : tool.matches) {
    if (match.programs.empty()) continue;
    text += fmt::format("      - {{program: {}{}}}\n", flow_list({match.programs.begin(), match.programs.end()}),
                        match.under.empty() ? "" : ", under: " + flow_list({match.under.begin(), match.under.end()}));
  }
  return text.empty() ? text : "    match:\n" + text;
}

std::string heading(const Traffic& traffic) {
  std::string text =
      "# Suggested by penstock from recorded traffic. The sandbox chose that traffic, so read this before you use it.\n"
      "# Copy from your own policy any credentials, limits, server settings, deny rules and `match` (except "
      "programs),\n";
  text += fmt::format("# and any rules with `{}` or `approval`.\n", fmt::join(policy::with_protocol_keys({}), "`, `"));
  if (traffic.refused() != 0) text += fmt::format("# Ignored {}.\n", counted(traffic.refused(), "refusal"));
  if (traffic.left_out() != 0) {
    text += fmt::format("# REVIEW: left out {} that no rule can describe, or that there was no room for.\n",
                        counted(traffic.left_out(), "exchange"));
  }
  return text;
}

Result<policy::Policy> load(const std::string& text) { return policy::load_text(text, "the suggestion", {}); }

}  // namespace

Result<std::string> suggest(const Logs& logs, const Filter& filter, bool with_refused,
                            std::span<const policy::Tool> run_tools) {
  Traffic traffic(with_refused);
  const Status read = read_outcomes(logs, [&](const Entry& entry) {
    if (filter.passes(entry)) traffic.add(entry);
  });
  if (!read) return read.error();

  const std::string opening = "version: 1\ntools:\n";
  std::string tools;
  std::map<std::string, ToolTraffic> all = traffic.tools();
  for (const policy::Tool& tool : run_tools) all.try_emplace(tool.name);
  for (const auto& [name, seen] : all) {
    const std::string rules = AllowList(seen).text();
    const std::string tool = fmt::format("  {}:\n    allow:{}\n{}", scalar(name), rules.empty() ? " []" : "", rules);
    const Result<policy::Policy> alone = load(opening + tool);
    if (!alone) return alone.error();
    tools += tool + deny_list(seen, alone->tools.front());
    const auto of_run = std::ranges::find(run_tools, name, &policy::Tool::name);
    if (of_run != run_tools.end()) tools += match_lines(*of_run);
  }
  std::string text = heading(traffic) + opening + (tools.empty() ? "  default:\n    allow: []\n" : tools);
  if (const Result<policy::Policy> whole = load(text); !whole) return whole.error();
  return text;
}

}  // namespace penstock::reports
