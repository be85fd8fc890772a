#include "policy/diff/terms.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/address_class.hpp"
#include "policy/base/usage.hpp"
#include "policy/decide/decision.hpp"
#include "policy/protocols/coverage.hpp"
#include "policy/rules/networks.hpp"

namespace penstock::policy::diff {
namespace {

using Kind = Change::Kind;

/// The non-public ranges that the rule opens.
std::vector<Cidr> private_ranges(const Rule& rule) {
  std::vector<Cidr> ranges = rule.addresses;
  const std::optional<Cidr>& network = rule.host.network();
  if (network && reaches({.host = rule.host}, network->network())) ranges.push_back(*network);
  return ranges;
}

void compare_credentials(const Rule& old_rule, const Rule& new_rule, std::vector<Easing>& found) {
  const auto name = [](const Rule& rule) { return rule.credential ? rule.credential->name : ""; };
  if (new_rule.credential && name(new_rule) != name(old_rule)) {
    found.push_back({Kind::credentialed, fmt::format("sends the credential '{}'", name(new_rule))});
  } else if (old_rule.credential && !new_rule.credential) {
    found.push_back({Kind::loosened, fmt::format("adds no '{}', so a client's own key passes, and so does plain HTTP",
                                                 name(old_rule))});
  }
  if (new_rule.entrance == old_rule.entrance || new_rule.credential) return;
  found.push_back(new_rule.entrance != Entrance::none
                      ? Easing{Kind::credentialed, "sends your own key or login under `run`"}
                      : Easing{Kind::loosened, "lets a client's own key pass under `run`"});
}

}  // namespace

const Limit* as_strict(const Limit& limit, std::span<const Limit> limits) {
  const auto found = std::ranges::find_if(limits, [&](const Limit& each) {
    if (each.kind != limit.kind || (each.per != limit.per && each.per != Limit::Per::tool)) return false;
    // The longer period holds this many of the shorter at most.
    const std::uint64_t periods =
        each.period < limit.period ? (limit.period + each.period - std::chrono::seconds(1)) / each.period : 1;
    return each.count <= limit.count / periods;
  });
  return found == limits.end() ? nullptr : &*found;
}

std::string describe(const Limit& limit) {
  using enum Limit::Kind;
  const std::string_view per = limit.per == Limit::Per::client ? " for each client" : "";
  if (limit.kind == concurrent) return fmt::format("{} requests at once{}", limit.count, per);
  const std::string amount = limit.kind == spend                              ? format_money(limit.count) + " of"
                             : limit.kind == upload || limit.kind == download ? fmt::format("{} bytes of", limit.count)
                                                                              : std::to_string(limit.count);
  return fmt::format("{} {} in {} s{}", amount, name_of(limit.kind), limit.period.count(), per);
}

std::string mention(const Rule& rule) {
  if (rule.id.empty()) return "`enforce: false`";
  if (!rule.location.line) return rule.id;
  return fmt::format("rule {} ({})", rule.id, rule.preset.empty() ? rule.describe() : "preset " + rule.preset);
}

std::vector<Easing> easings(const Side& before, const Rule& old_rule, const Side& after, const Rule& new_rule) {
  std::vector<Easing> found;
  if (!old_rule.is_opaque() || new_rule.credential) compare_credentials(old_rule, new_rule, found);
  for (const Limit& limit : old_rule.limits) {
    if (as_strict(limit, new_rule.limits) != nullptr || as_strict(limit, after.tool.limits) != nullptr) continue;
    found.push_back({Kind::unlimited, "is no longer held to " + describe(limit)});
  }
  const std::vector<Cidr> old_ranges = private_ranges(old_rule);
  for (const Cidr& range : private_ranges(new_rule)) {
    const auto holds_it = [&](const Cidr& old) {
      return old.contains(range.network()) && old.contains(last_address(range));
    };
    if (std::ranges::none_of(old_ranges, holds_it))
      found.push_back({Kind::loosened, "may reach the addresses " + range.to_string()});
  }
  if (new_rule.mode > old_rule.mode) {
    found.push_back({Kind::loosened, fmt::format("has `mode: {}`, which hides what is sent", name_of(new_rule.mode))});
  }
  const redaction::Action was = old_rule.request_redaction.value_or(before.policy.redaction.requests);
  const redaction::Action is = new_rule.request_redaction.value_or(after.policy.redaction.requests);
  if (!old_rule.is_opaque() && strictness_of(is) < strictness_of(was)) {
    found.push_back({Kind::loosened,
                     fmt::format("has `{}` for secrets in requests, where it was `{}`", name_of(is), name_of(was))});
  }
  if (new_rule.audit_detail.value_or(after.policy.audit.detail) <
      old_rule.audit_detail.value_or(before.policy.audit.detail)) {
    found.push_back({Kind::loosened, "is recorded in less detail"});
  }
  return found;
}

}  // namespace penstock::policy::diff
