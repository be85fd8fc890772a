#include "policy/diff/examples.hpp"

#include <algorithm>
#include <set>

#include <re2/re2.h>

#include "policy/base/formats.hpp"
#include "policy/decide/binding.hpp"
#include "policy/protocols/git/rule.hpp"
#include "policy/rules/schedule.hpp"

namespace penstock::policy::diff {
namespace {

constexpr std::size_t max_paths = 200;
constexpr std::size_t max_times = 32;

template <class T>
void add_once(std::vector<T>& list, const T& item, std::size_t most) {
  if (list.size() < most && std::ranges::count(list, item) == 0) list.push_back(item);
}

Result<Host> host_for(const HostPattern& pattern) {
  if (pattern.network()) return Host(pattern.network()->network());
  if (pattern.kind() == HostPattern::Kind::name) return Host::parse(pattern.name());
  return Host::parse(pattern.kind() == HostPattern::Kind::any ? "any-host.example" : "any-name." + pattern.name());
}

/// With `deep` for each `**`.
std::string path_for(const PathPattern& pattern, const std::string& deep) {
  std::string path = pattern.text();
  if (path.starts_with("re:")) {
    // The least text that it could match, which for most expressions is a match.
    std::string last;
    RE2(path.substr(3), RE2::Quiet).PossibleMatchRange(&path, &last, 64);
    std::ranges::replace_if(path, [](char c) { return c <= ' ' || c >= 0x7f; }, 'x');
    return path;
  }
  RE2::GlobalReplace(&path, R"(/\*\*)", deep);
  std::ranges::replace(path, '*', 'x');
  return path.empty() ? "/" : path;
}

/// Those that only one side has come first.
Rules rules_of(const View& before, const View& after) {
  std::multiset<std::string> seen;
  Rules rules = after.all();
  for (const Rule* rule : before.all()) rules.push_back(rule);
  for (const Rule* rule : rules) seen.insert(fingerprint_of(*rule));
  Rules ordered;
  for (const bool is_shared : {false, true}) {
    for (const Rule* rule : rules) {
      if ((seen.count(fingerprint_of(*rule)) > 1) == is_shared) ordered.push_back(rule);
    }
  }
  return ordered;
}

std::vector<std::string> paths_for(const Rules& rules) {
  std::vector<std::string> paths{"/"};
  for (const Rule* rule : rules) {
    for (const PathPattern& pattern : rule->paths) {
      for (const char* deep : {"/x", "", "/x/y"}) add_once(paths, path_for(pattern, deep), max_paths);
    }
    const auto* git = rule->as<GitRule>();
    for (std::size_t index = 0; git != nullptr && index < git->repos.size(); ++index) {
      for (const char* end : {".git/git-upload-pack", ".git/git-receive-pack"})
        add_once(paths, path_for(git->repos[index], "/x") + end, max_paths);
    }
  }
  paths.emplace_back("/any-path");
  return paths;
}

}  // namespace

bool Example::needs_approval_of(const Tool& tool) const {
  return !bindings_for({tool, nullptr, time}, {url.authority.host, url.authority.port, url.tls, method, url.path})
              .approval.empty();
}

std::string Example::to_string() const {
  return method + ' ' + (method == "CONNECT" ? url.authority.to_string() : url.to_string()) +
         (has_body ? " with a body" : "") + (is_timed ? " at " + format_iso_time(time) : "");
}

std::vector<Example> examples_for(const View& before, const View& after, const Place& place, Week& week) {
  const Result<Host> host = host_for(place.host);
  if (!host) return {};
  Url url{place.port != 80, {*host, place.port}};
  const Rules rules = rules_of(before, after);
  std::vector<std::string> methods{"GET", "POST", "DELETE", "PATCH"};
  std::vector<WallTime> times{week.start};
  std::set<std::string_view> schedules;
  for (const Rule* rule : rules) {
    for (const std::string& method : rule->methods.names()) add_once(methods, method, known_methods.size());
    if (!rule->when || !schedules.insert(rule->when->text()).second) continue;
    const auto [changes, is_new] = week.changes.try_emplace(rule->when->text());
    if (is_new) changes->second = rule->when->changes_after(week.start);
    for (const WallTime time : changes->second) add_once(times, time, max_times);
  }
  std::vector<Example> examples;
  const bool is_timed = times.size() > 1;
  const std::vector<std::string> paths = paths_for(rules);
  for (const WallTime time : times) {
    url.path = "/";
    if (!after.tunnels.empty()) examples.push_back({"CONNECT", url, false, time, is_timed});
    for (const std::string& path : paths) {
      url.path = path;
      for (const std::string& method : methods) examples.push_back({method, url, false, time, is_timed});
      examples.push_back({"GET", url, true, time, is_timed});
    }
  }
  return examples;
}

}  // namespace penstock::policy::diff
