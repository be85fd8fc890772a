#include "proxy/admin/steering/live_rules.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/load/amend/extra_rules.hpp"
#include "policy/redaction/matcher.hpp"
#include "proxy/admin/service/terms.hpp"

namespace penstock::server {
namespace {

using pipeline::Snapshot;
using pipeline::SnapshotPtr;

/// A snapshot borrows from the one that was loaded.
struct Derived {
  SnapshotPtr loaded;
  Snapshot snapshot;
};

std::string rule_id_of(const LiveRule& rule) { return fmt::format("added[{}]", rule.id); }

}  // namespace

SnapshotPtr LiveRules::in_force() const {
  const std::scoped_lock lock(mutex_);
  return in_force_;
}

void LiveRules::set(SnapshotPtr snapshot) {
  const std::scoped_lock lock(mutex_);
  in_force_.swap(snapshot);
}

Status LiveRules::parse(LiveRule& rule) const {
  const Result<const policy::Tool*> tool = loaded_->policy.choose_tool(rule.tool);
  if (!tool) return tool.error();
  auto rules = policy::read_live_rule(rule.text, rule_id_of(rule), **tool, loaded_->policy, parts_.machine);
  if (!rules) return rules.error();
  if (parts_.run_tool && policy::needs_an_account(*rules)) {
    return bad_terms(
        "this preset needs a key or login, which a run reads only as it starts; start it again with --preset");
  }
  rule.rules = std::move(*rules);
  return {};
}

Result<LiveRule> LiveRules::read(const RuleTerms& terms, std::string id) const {
  if (parts_.run_tool && parts_.grants.list().empty()) return bad_terms("the network of this run has been cut");
  if (terms.rule.size() > max_text_size)
    return bad_terms(fmt::format("a rule may have {} bytes at most", max_text_size));
  if (terms.ttl && terms.save) return bad_terms("a saved rule has no end; leave out the duration, or do not save it");
  if (parts_.secrets.matcher()->masked_for_log(terms.rule) != terms.rule) return bad_terms("the rule holds a secret");
  LiveRule rule{.id = std::move(id), .text = std::string(trim(terms.rule)), .tool = terms.tool};
  if (!terms.grant.empty() && !parts_.run_tool) {
    rule.grant = parts_.grants.by_id(terms.grant);
    if (!rule.grant) return not_found("no live grant has this id");
    if (!rule.tool.empty() && rule.tool != rule.grant->tool) return bad_terms("that grant is for another tool");
    rule.tool = rule.grant->tool;
  }
  const auto tool = loaded_->policy.choose_tool(rule.tool.empty() ? parts_.run_tool : std::optional(rule.tool));
  if (!tool) return Error{Reason::unknown_tool, tool.error().message, 400};
  rule.tool = (*tool)->name;
  if (terms.save && (*tool)->is_included) {
    return bad_terms(fmt::format("this tool is a team's; add the rule to {} yourself", (*tool)->location.file));
  }
  if (terms.ttl) {
    rule.expires_at = parts_.clock.wall_time() + *terms.ttl;
    rule.deadline = parts_.clock.now() + *terms.ttl;
  }
  if (const Status parsed = parse(rule); !parsed) return bad_terms(parsed.error().message);
  return rule;
}

Result<SnapshotPtr> LiveRules::derive(const Snapshot& from, const std::vector<LiveRule>& rules,
                                      const LiveRule& changed) const {
  const auto derived = std::make_shared<Derived>(Derived{loaded_, from});
  std::set<grants::GrantPtr> scopes{changed.grant};
  for (const LiveRule& rule : rules) {
    if (!changed.grant && rule.tool == changed.tool) scopes.insert(rule.grant);
  }
  for (const grants::GrantPtr& grant : scopes) {
    std::vector<policy::Rule> added;
    bool has_own = false;
    for (const LiveRule& rule : rules) {
      if (rule.tool != changed.tool || (rule.grant && rule.grant != grant)) continue;
      added.insert(added.end(), rule.rules.begin(), rule.rules.end());
      has_own = has_own || rule.grant == grant;
    }
    Snapshot::Amended& tools = grant ? derived->snapshot.by_grant : derived->snapshot.by_tool;
    const std::string& key = grant ? grant->id : changed.tool;
    tools.erase(key);
    if (!has_own) continue;
    Result<policy::Tool> tool = policy::with_rules(*loaded_->policy.find_tool(changed.tool), added);
    if (!tool) return bad_terms(tool.error().message);
    tools.emplace(key, std::make_shared<const policy::Tool>(std::move(*tool)));
  }
  return SnapshotPtr(derived, &derived->snapshot);
}

Result<SnapshotPtr> LiveRules::try_out(const RuleTerms& terms) const {
  const Result<LiveRule> rule = read(terms, "once");
  if (!rule) return rule.error();
  std::vector<LiveRule> rules = rules_;
  rules.push_back(*rule);
  return derive(*in_force(), rules, *rule);
}

Result<LiveRule> LiveRules::add(const RuleTerms& terms, const Announcer& announce) {
  Result<LiveRule> rule = read(terms, std::to_string(added_ + 1));
  if (!rule) return rule;
  std::vector<LiveRule> rules = rules_;
  // A rule for the same requests is a correction, or sets a new end.
  const auto is_replaced = [&](const LiveRule& old) {
    return old.tool == rule->tool && old.grant == rule->grant &&
           (old.text == rule->text || policy::match_the_same(old.rules, rule->rules));
  };
  const bool replaces = std::erase_if(rules, is_replaced) != 0;
  const SnapshotPtr before = replaces ? loaded_ : in_force();
  const policy::Tool& tool = before->amended(*loaded_->policy.find_tool(rule->tool), terms.grant);
  rule->warning = policy::caveat_for({tool, rule->grant ? rule->grant->scope.get() : nullptr}, rule->rules);
  if (rules.size() == capacity) {
    return Error{Reason::overloaded, fmt::format("{} rules have been added; move some to the policy", capacity)};
  }
  rules.push_back(*rule);
  const Result<SnapshotPtr> snapshot = derive(*in_force(), rules, *rule);
  if (!snapshot) return snapshot.error();
  if (terms.save) {
    const Result<std::string> path = parts_.supervisor->save_rule(rule->tool, rule->text);
    if (!path) return bad_terms(path.error().message);
    rules.back().saved_to = rule->saved_to = *path;
  }
  ++added_;
  for (const LiveRule& old : rules_) {
    if (!is_replaced(old)) continue;
    record(old, "remove", terms.decided_by);
    if (parts_.on_change) parts_.on_change(old, false);
  }
  if (parts_.on_change) parts_.on_change(*rule, true);
  rules_ = std::move(rules);
  record(*rule, terms.save ? "save" : "add", terms.decided_by);
  set(*snapshot);
  if (announce) announce(*snapshot);
  parts_.apply(*snapshot);
  return rule;
}

void LiveRules::drop(std::size_t index, std::string_view action, std::string_view decided_by) {
  const LiveRule rule = std::move(rules_[index]);
  rules_.erase(rules_.begin() + static_cast<std::ptrdiff_t>(index));
  record(rule, action, decided_by);
  // Fewer rules can clash only if a narrower one stood between them. `rebase` then ends the one that does.
  const Result<SnapshotPtr> snapshot = derive(*in_force(), rules_, rule);
  set(snapshot ? *snapshot : rebase(SnapshotPtr(loaded_)));
}

Status LiveRules::remove(std::string_view id, std::string_view decided_by) {
  const auto found = std::ranges::find(rules_, id, &LiveRule::id);
  if (found == rules_.end()) return not_found("no added rule has this id");
  if (!found->saved_to.empty()) return bad_terms("this rule is saved; remove it from " + found->saved_to);
  if (parts_.on_change) parts_.on_change(*found, false);
  drop(static_cast<std::size_t>(found - rules_.begin()), "remove", decided_by);
  parts_.apply(in_force());
  return {};
}

void LiveRules::copy(std::vector<LiveRule> added, const std::vector<LiveRule>& removed) {
  const auto forget = [this](const LiveRule& rule) {
    std::erase_if(rules_, [&](const LiveRule& old) {
      return old.tool == rule.tool && old.grant == rule.grant && old.text == rule.text;
    });
  };
  std::ranges::for_each(removed, forget);
  for (LiveRule& rule : added) {
    forget(rule);
    if (rules_.size() == capacity) break;
    added_ = std::max(added_ + 1, parse_unsigned(rule.id).value_or(0));
    rule.id = std::to_string(added_);
    rules_.push_back(std::move(rule));
  }
  parts_.apply(rebase(SnapshotPtr(loaded_)));
}

void LiveRules::expire() {
  const auto is_over = [now = parts_.clock.now()](const LiveRule& rule) {
    return now >= rule.deadline || (rule.grant && !rule.grant->is_live(now));
  };
  if (std::ranges::none_of(rules_, is_over)) return;
  for (auto over = std::ranges::find_if(rules_, is_over); over != rules_.end();
       over = std::ranges::find_if(rules_, is_over)) {
    drop(static_cast<std::size_t>(over - rules_.begin()), "expire", "");
  }
  parts_.apply(in_force());
}

Result<SnapshotPtr> LiveRules::derive_all() const {
  Result<SnapshotPtr> snapshot = loaded_;
  std::set<std::string_view> tools;
  for (const LiveRule& rule : rules_) {
    if (snapshot && tools.insert(rule.tool).second) snapshot = derive(**snapshot, rules_, {.tool = rule.tool});
  }
  return snapshot;
}

SnapshotPtr LiveRules::rebase(const SnapshotPtr& loaded) {
  const bool is_new = std::exchange(loaded_, loaded) != loaded;
  for (LiveRule& rule : std::exchange(rules_, {})) {
    if (is_new && !rule.saved_to.empty()) continue;
    const Status parsed = parse(rule);
    parsed ? rules_.push_back(std::move(rule)) : record(rule, "remove", "", parsed.error().message);
  }
  Result<SnapshotPtr> snapshot = derive_all();
  if (!snapshot) {
    // Some rule clashes with another. Adding them one by one finds it.
    snapshot = loaded;
    for (const LiveRule& rule : std::exchange(rules_, {})) {
      rules_.push_back(rule);
      const Result<SnapshotPtr> next = derive(**snapshot, rules_, rule);
      if (next) {
        snapshot = next;
      } else {
        rules_.pop_back();
        record(rule, "remove", "", next.error().message);
      }
    }
  }
  set(*snapshot);
  return *snapshot;
}

void LiveRules::record(const LiveRule& rule, std::string_view action, std::string_view decided_by,
                       std::string_view why) const {
  const std::string id = rule_id_of(rule);
  const std::string message =
      why.empty() ? rule.text : fmt::format("{} (it does not fit the policy: {})", rule.text, why);
  const std::string decider = decided_by.empty() ? "" : fmt::format(R"(,"decided_by":{})", decided_by);
  // A run's records all name its grant.
  const std::vector<grants::GrantPtr> standing =
      parts_.run_tool ? parts_.grants.list() : std::vector<grants::GrantPtr>();
  const grants::GrantPtr grant = standing.empty() ? rule.grant : standing.front();
  parts_.write({.event = audit::Event::rule,
                .action = action,
                .tool = rule.tool,
                .grant = grant ? std::string_view(grant->id) : "",
                .labels = grant ? std::string_view(grant->labels) : "",
                .expires_at = rule.expires_at,
                .message = message,
                .rule = id,
                .extra = decider});
}

}  // namespace penstock::server
