#pragma once

#include <array>
#include <optional>

#include "policy/base/clock.hpp"
#include "policy/rules/tool.hpp"

namespace penstock::policy {

/// Who makes a request, and when. Borrows everything.
struct Requester {
  /// A tool alone has no grant. With no time, rules that have `when` deny but do not allow.
  Requester(const Tool& asking, const Bounds* narrowed_to = nullptr, std::optional<WallTime> now = std::nullopt)
      : tool(asking), scope(narrowed_to), time(now) {}

  /// Either may be null.
  std::array<const Bounds*, 2> bounds() const { return {tool.ceiling.get(), scope}; }
  bool has_binding_rules() const {
    return tool.has_binding_rules || (tool.ceiling && tool.ceiling->rules.has_binding_rules) ||
           (scope != nullptr && scope->rules.has_binding_rules);
  }
  bool depends_on_time() const { return tool.has_schedules || (scope != nullptr && scope->rules.has_schedules); }
  /// Whether the rule's `when` lets it allow now, and whether it lets it deny or hold a request now.
  bool is_surely_in_hours(const Rule& rule) const { return !rule.when || (time && includes_now(rule)); }
  bool may_be_in_hours(const Rule& rule) const { return !rule.when || !time || includes_now(rule); }

  const Tool& tool;
  const Bounds* scope;  // Its grant's. May be null.
  std::optional<WallTime> time;

 private:
  bool includes_now(const Rule& rule) const;
};

}  // namespace penstock::policy
