#include "proxy/cli/git_remotes.hpp"

#include <filesystem>
#include <set>

#include <fmt/format.h>
#include <re2/re2.h>

#include "policy/base/text.hpp"
#include "policy/protocols/git/rule.hpp"
#include "proxy/os/file.hpp"

namespace penstock::cli {
namespace {

using Setting = std::pair<std::string, std::string>;

constexpr std::size_t max_config_size = std::size_t{1} << 20U;
constexpr std::size_t max_settings = 1000;

std::string remotes_of(const std::string& project) {
  std::string text;
  for (const char* name : {"/.git/config", "/.gitmodules"}) {
    std::error_code ignored;
    if (project.empty() || !std::filesystem::is_regular_file(project + name, ignored)) continue;
    if (const Result<std::string> read = read_file(project + name, max_config_size)) text += *read;
  }
  return text;
}

/// git replaces only a fixed start of a URL, so each way to write one must be listed.
std::set<std::string> ssh_starts(const std::string& host, const std::string& remotes) {
  std::set<std::string> starts;
  for (const char* user : {"git@", ""}) {
    for (const char* form :
         {"{}{}:", "{}{}:/", "ssh://{}{}/", "ssh://{}{}:22/", "git+ssh://{}{}/", "ssh+git://{}{}/"}) {
      starts.insert(fmt::format(fmt::runtime(form), user, host));
    }
  }
  const RE2 start(
      fmt::format(R"(=\s*"?((?:git\+)?ssh://(?:[\w.-]+@)?{0}(?::\d+)?/|[\w.-]+@{0}:))", RE2::QuoteMeta(host)));
  re2::StringPiece rest(remotes);
  for (std::string found; starts.size() < max_settings / 10 && RE2::FindAndConsume(&rest, start, &found);)
    starts.insert(found);
  return starts;
}

void add_settings(const policy::Rule& rule, const policy::GitRule& git, const std::string& remotes,
                  std::set<Setting>& settings) {
  const std::string host = rule.host.to_string();
  const std::string site =
      rule.has_port(443) ? fmt::format("https://{}", host) : fmt::format("https://{}:{}", host, rule.ports.front());
  for (const std::string& start : ssh_starts(host, remotes))
    settings.emplace(fmt::format("url.{}/.insteadOf", site), start);
  // Many users have git turn the host's https URLs into ssh ones. The longer match wins.
  for (const policy::PathPattern& repository : git.repos) {
    const std::string start = site + repository.text().substr(0, repository.text().find('*'));
    if (!repository.text().starts_with('/') || start == site + '/') continue;
    for (const char* key : {"insteadOf", "pushInsteadOf"})
      settings.emplace(fmt::format("url.{}.{}", start, key), start);
  }
}

/// Removes and gives those that are whole. git would stop at one whose value was withheld as a secret.
std::vector<Setting> take_settings(policy::Environment& environment) {
  std::vector<Setting> settings;
  const std::uint64_t count =
      std::min<std::uint64_t>(parse_unsigned(environment["GIT_CONFIG_COUNT"]).value_or(0), max_settings);
  for (std::uint64_t index = 0; index < count; ++index) {
    const auto key = environment.extract(fmt::format("GIT_CONFIG_KEY_{}", index));
    const auto value = environment.extract(fmt::format("GIT_CONFIG_VALUE_{}", index));
    if (key && value) settings.emplace_back(key.mapped(), value.mapped());
  }
  return settings;
}

}  // namespace

void rewrite_ssh_remotes(policy::Environment& environment, std::span<const policy::Tool> tools,
                         const std::string& project) {
  std::set<Setting> added;
  std::optional<std::string> remotes;
  for (const policy::Tool& tool : tools) {
    for (const policy::Rule& rule : tool.allow) {
      const auto* git = rule.as<policy::GitRule>();
      if (git == nullptr || rule.host.is_wildcard() || added.size() >= max_settings) continue;
      if (!remotes) remotes = remotes_of(project);
      add_settings(rule, *git, *remotes, added);
    }
  }
  if (added.empty()) return;
  std::vector<Setting> settings = take_settings(environment);
  settings.insert(settings.end(), added.begin(), added.end());
  environment["GIT_CONFIG_COUNT"] = std::to_string(settings.size());
  for (std::size_t index = 0; index < settings.size(); ++index) {
    environment[fmt::format("GIT_CONFIG_KEY_{}", index)] = settings[index].first;
    environment[fmt::format("GIT_CONFIG_VALUE_{}", index)] = settings[index].second;
  }
}

}  // namespace penstock::cli
