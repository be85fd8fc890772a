#include "policy/diff/diff.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include "policy/diff/examples.hpp"
#include "policy/diff/proof.hpp"
#include "policy/diff/settings.hpp"
#include "policy/diff/terms.hpp"
#include "policy/protocols/coverage.hpp"

namespace penstock::policy {
namespace {

using namespace diff;
using Kind = Change::Kind;

/// The ceiling as a tool that allows all that it does not bound.
Tool ceiling_as_tool(const Policy& policy) {
  Tool tool = policy.ceiling ? policy.ceiling->rules : Tool{.name = "ceiling"};
  if (!policy.ceiling || !policy.ceiling->has_allow) {
    tool.allow = {{.host = *HostPattern::parse("*"),
                   .id = "a ceiling with no `allow`",
                   .layer = Layer::ceiling,
                   .addresses = {*Cidr::parse("0.0.0.0/0"), *Cidr::parse("::/0")}}};
  }
  for (Rule& rule : tool.allow) rule.entrance = Entrance::none;  // A ceiling brings no key.
  prepare(tool);
  return tool;
}

/// Examples show what has changed. Where none shows a widening, there must be proof that there is none.
class ToolComparison {
 public:
  ToolComparison(const Side& before, const Side& after, bool is_ceiling, WallTime now, std::vector<Change>& changes)
      : before_(before), after_(after), is_ceiling_(is_ceiling), week_{now}, changes_(changes) {}

  void run() {
    for (const Place& place : places_of(before_, after_)) {
      const View before(before_, place), after(after_, place);
      const bool is_same = before.fingerprint() == after.fingerprint();
      if (!is_same || (any_request_.empty() && !lost_limits().empty())) try_examples(before, after, place);
      // Unchanged rules may share a limit with some that have moved.
      for (const Rule* rule : is_same ? after.all() : Rules()) note_own_heirs(*rule, before);
      if (is_same) continue;
      for (const Doubt& doubt : find_doubts(before, after, heirs_)) doubts_.emplace(mention(*doubt.rule), doubt.why);
    }
    for (const auto& [rule, why] : doubts_) {
      if (!shown_to_widen_.contains(rule)) add(Kind::unsure, fmt::format("{}: {}", rule, why), request_of_[rule]);
    }
    compare_limits();
    compare_deny_rules();
  }

 private:
  void add(Kind kind, std::string what, const std::string& example) {
    if (!said_.emplace(kind, what).second) return;
    changes_.push_back(
        {kind, is_ceiling_ ? "" : after_.tool.name, is_ceiling_ ? "the ceiling: " + what : std::move(what), example});
  }

  void try_examples(const View& before, const View& after, const Place& place) {
    for (const Example& example : examples_for(before, after, place, week_)) {
      const Decision was = example.decided_by(before_.tool), is = example.decided_by(after_.tool);
      const bool is_tunnel = example.method == "CONNECT";
      if (was.allowed() && !is.allowed() && !is_tunnel)
        add(Kind::denied, describe_denial(*was.rule, is), example.to_string());
      if (!is.allowed()) continue;
      const std::string rule = mention(*is.rule);
      if (any_request_.empty()) any_request_ = example.to_string();
      if (!request_of_.contains(rule)) request_of_[rule] = example.to_string();
      for (const auto& [kind, what] : easings_for(example, was, *is.rule)) {
        shown_to_widen_.insert(rule);
        add(kind, what.empty() ? rule : fmt::format("{} {}", rule, what), example.to_string());
      }
    }
  }

  std::vector<Easing> easings_for(const Example& example, const Decision& was, const Rule& rule) const {
    if (!was.allowed()) {
      std::vector<Easing> found{{Kind::allowed, was.rule != nullptr && was.refusal->reason == Reason::denied_by_rule
                                                    ? "lets through what was denied by " + mention(*was.rule)
                                                    : ""}};
      if (rule.credential)
        found.push_back({Kind::credentialed, fmt::format("sends the credential '{}'", rule.credential->name)});
      return found;
    }
    std::vector<Easing> found = easings(before_, *was.rule, after_, rule);
    if (example.needs_approval_of(before_.tool) && !example.needs_approval_of(after_.tool))
      found.push_back({Kind::loosened, "no longer waits for approval"});
    return found;
  }

  static std::string describe_denial(const Rule& old, const Decision& now) {
    if (now.rule != nullptr && now.refusal->reason == Reason::denied_by_rule) return "by " + mention(*now.rule);
    return "some or all of what was allowed by " + mention(old);
  }

  void note_own_heirs(const Rule& rule, const View& before) {
    if (rule.limits.empty()) return;
    const Rules old = before.all();
    const auto same =
        std::ranges::find(old, fingerprint_of(rule), [](const Rule* each) { return fingerprint_of(*each); });
    for (const Limit& limit : rule.limits) {
      if (as_strict(limit, after_.tool.limits) == nullptr)
        heirs_[fmt::format("{} of rule {}", describe(limit), (*same)->id)].insert(limit.key);
    }
  }

  std::vector<Limit> lost_limits() const {
    std::vector<Limit> lost = before_.tool.limits;
    std::erase_if(lost, [&](const Limit& limit) {
      const bool is_said_elsewhere = limit.layer == Layer::ceiling && !is_ceiling_;
      return is_shut() || is_said_elsewhere || as_strict(limit, after_.tool.limits) != nullptr;
    });
    return lost;
  }

  bool is_shut() const { return after_.tool.allow.empty() && after_.tool.enforce && !after_.tool.ask && !is_ceiling_; }

  void compare_limits() {
    for (const Limit& limit : lost_limits())
      add(Kind::unlimited, "is no longer held to " + describe(limit), any_request_);
    for (const auto& [limit, heirs] : heirs_) {
      if (heirs.size() > 1)
        add(Kind::unlimited, fmt::format("the {} are now counted in {} separate limits", limit, heirs.size()),
            any_request_);
    }
  }

  /// A deny rule also stops names that resolve to its addresses, and questions. No example can show either.
  void compare_deny_rules() {
    std::vector<Rule> now = after_.tool.deny;
    if (const auto& ceiling = after_.tool.ceiling)
      now.insert(now.end(), ceiling->rules.deny.begin(), ceiling->rules.deny.end());
    for (const Rule& old : before_.tool.deny) {
      const auto replaces_it = [&](const Rule& rule) { return covers(rule, old); };
      const auto stops_names_too = [&](const Rule& rule) { return rule.host.network() && covers(rule, old); };
      if (after_.tool.ask && std::ranges::none_of(now, replaces_it))
        add(Kind::loosened, "a person can now allow what was denied by " + mention(old), "");
      if (old.host.network() && !old.has_http_keys() && !is_shut() && std::ranges::none_of(now, stops_names_too)) {
        add(Kind::loosened, "names that resolve to these addresses are no longer denied by " + mention(old), "");
      }
    }
  }

  const Side& before_;
  const Side& after_;
  bool is_ceiling_;
  Week week_;
  std::vector<Change>& changes_;
  std::set<std::pair<Kind, std::string>> said_;
  // These three go by the words for a new rule.
  std::set<std::string> shown_to_widen_;
  std::map<std::string, std::string> doubts_;
  std::map<std::string, std::string> request_of_;
  std::string any_request_;
  Heirs heirs_;
};

}  // namespace

std::vector<Change> compare(const Policy& before, const Policy& after, WallTime now) {
  std::vector<Change> changes;
  const auto compare_tools = [&](const Tool& old, const Tool& tool, bool is_ceiling) {
    const Side old_side{before, old}, new_side{after, tool};
    ToolComparison(old_side, new_side, is_ceiling, now, changes).run();
  };
  compare_tools(ceiling_as_tool(before), ceiling_as_tool(after), true);
  for (const Tool& tool : after.tools) {
    const Tool* old = before.find_tool(tool.name);
    compare_tools(old != nullptr ? *old : Tool{.name = tool.name}, tool, false);
  }
  for (const Tool& old : before.tools) {
    if (after.find_tool(old.name) == nullptr) compare_tools(old, {.name = old.name}, false);
  }
  compare_settings(before, after, changes);
  std::ranges::sort(changes, {}, [](const Change& change) { return std::tie(change.kind, change.tool, change.what); });
  return changes;
}

}  // namespace penstock::policy
