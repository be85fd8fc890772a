#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "policy/decide/requester.hpp"
#include "policy/load/machine.hpp"
#include "policy/rules/tool.hpp"

namespace penstock::policy {

struct RuleChoice {
  std::string_view width;  // suggested, request, host, preset or tunnel
  std::string rule;
};

/// Offers a person the rules that would allow a refused request. Safe on any thread.
class RuleChooser {
 public:
  /// The presets of models and agents are of no use to a run that has begun without them.
  enum class Presets { all, without_accounts };

  RuleChooser(Machine machine, Presets offered) : machine_(std::move(machine)), offered_(offered) {}

  /// Narrowest first. Empty unless the tool lacks a rule for it. A query with no method is for a raw connection.
  std::vector<RuleChoice> choices_for(const Requester& who, const Query& query) const;
  /// The name of the smallest preset that allows the request. Empty if there is none.
  std::string_view preset_for(const Query& query) const;
  /// The first call reads the machine's settings, and may wait for npm. Make it early, where waiting does no harm.
  const std::vector<Tool>& presets() const;

 private:
  const Machine machine_;
  const Presets offered_;
  mutable std::once_flag loaded_;
  mutable std::vector<Tool> presets_;
};

}  // namespace penstock::policy
