#include "policy/diff/settings.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <set>

#include <fmt/format.h>

#include "policy/decide/identify.hpp"
#include "policy/diff/terms.hpp"
#include "policy/protocols/registry.hpp"
#include "policy/rules/paths/glob.hpp"

namespace penstock::policy::diff {
namespace {

using Kind = Change::Kind;

// These let no more through, or are compared in another way.
constexpr std::array harmless{"server.workers",
                              "server.drain_timeout",
                              "server.approval_timeout",
                              "server.dns_range",
                              "upstream.timeouts",
                              "redaction.requests",
                              "tools",
                              "credentials",
                              "tools.*",
                              "credentials.*"};

std::string setting(const Policy& policy, const std::string& key) {
  const auto found = policy.settings.find(key);
  return found == policy.settings.end() || found->second == "~" ? "unset" : found->second;
}

bool claims_overlap(const Tool& a, const Tool& b) {
  std::vector<Claim> others;
  for (const Match& match : b.matches) std::ranges::copy(claims_of(match), std::back_inserter(others));
  for (const Match& match : a.matches) {
    for (const Claim& claim : claims_of(match)) {
      if (std::ranges::any_of(others, [&](const Claim& other) { return claim.overlaps(other); })) return true;
    }
  }
  return false;
}

class Comparison {
 public:
  Comparison(const Policy& before, const Policy& after, std::vector<Change>& changes)
      : before_(before), after_(after), changes_(changes) {}

  void note_if_changed(const std::string& key, Kind kind, const std::string& tool = {}) const {
    const std::string was = setting(before_, key), is = setting(after_, key);
    if (was != is) changes_.push_back({kind, tool, fmt::format("`{}` was {}, and is {}", key, was, is)});
  }

  void compare_tool(const Tool* old, const Tool& tool) const {
    if (tool.ask && (old == nullptr || !old->ask))
      changes_.push_back({Kind::loosened, tool.name, "has `ask: true`, so a person can allow more"});
    for (const char* key : {".env", ".files"}) note_if_changed("tools." + tool.name + key, Kind::unsure, tool.name);
    if (old == nullptr) return;
    note_if_changed("tools." + tool.name + ".match", Kind::unsure, tool.name);
    if (old->grant_only && !tool.grant_only) changes_.push_back({Kind::loosened, tool.name, "no longer needs a grant"});
    if (old->freeze_after &&
        !(tool.freeze_after && as_strict(*old->freeze_after, {&*tool.freeze_after, 1}) != nullptr)) {
      note_if_changed("tools." + tool.name + ".freeze_after", Kind::loosened, tool.name);
    }
  }

  void note_removed(const Tool& old) const {
    const auto has_no_token = [](const Match& match) { return !match.token; };
    const auto could_take_them = [&](const Tool& tool) {
      return tool.name == default_tool_name || has_programs(old) || claims_overlap(old, tool);
    };
    if (std::ranges::any_of(old.matches, has_no_token) && std::ranges::any_of(after_.tools, could_take_them)) {
      changes_.push_back({Kind::unsure, old.name, "is gone, and its clients may now be another tool"});
    }
  }

  void compare_credential(const Credential& credential) const {
    const std::string key = "credentials." + credential.name;
    const auto old =
        std::ranges::find(before_.credentials, credential.name, [](const auto& each) { return each->name; });
    if (old == before_.credentials.end()) return note_if_changed(key + ".tools", Kind::credentialed);
    for (const char* part : {".source", ".inject"}) note_if_changed(key + part, Kind::credentialed);
    if (credential.plaintext && !(*old)->plaintext) note_if_changed(key + ".plaintext", Kind::credentialed);
    std::vector<std::string> had_it = (*old)->tools;
    for (const Tool& tool : before_.tools) {
      if ((*old)->tools.empty() && !tool.is_included) had_it.push_back(tool.name);
    }
    if (credential.tools.empty() ? !(*old)->tools.empty() : !globs_stay_within(credential.tools, had_it)) {
      note_if_changed(key + ".tools", Kind::credentialed);
    }
    const auto was_listed = [&](const HostPattern& host) {
      return std::ranges::any_of((*old)->hosts, [&](const HostPattern& each) { return each.covers(host); });
    };
    if (!(*old)->hosts.empty() && (credential.hosts.empty() || !std::ranges::all_of(credential.hosts, was_listed))) {
      note_if_changed(key + ".hosts", Kind::credentialed);
    }
  }

 private:
  const Policy& before_;
  const Policy& after_;
  std::vector<Change>& changes_;
};

}  // namespace

void compare_settings(const Policy& before, const Policy& after, std::vector<Change>& changes) {
  const Comparison comparison(before, after, changes);
  for (const Tool& tool : after.tools) comparison.compare_tool(before.find_tool(tool.name), tool);
  for (const Tool& old : before.tools) {
    if (after.find_tool(old.name) == nullptr) comparison.note_removed(old);
  }
  for (const auto& credential : after.credentials) comparison.compare_credential(*credential);

  std::set<std::string> keys;
  for (const Policy* policy : {&before, &after}) {
    for (const auto& [key, value] : policy->settings) keys.insert(key);
  }
  for (const std::string& key : keys) {
    if (std::ranges::none_of(harmless, [&](const char* glob) { return matches_glob(glob, key); }))
      comparison.note_if_changed(key, Kind::unsure);
  }
}

}  // namespace penstock::policy::diff
