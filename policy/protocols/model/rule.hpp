#pragma once

#include <string>
#include <vector>

#include "policy/rules/protocol_rule.hpp"
#include "policy/rules/rule.hpp"

namespace penstock::policy {

/// A rule's `model` key. Both lists are of globs.
struct ModelRule final : ProtocolRule {
  std::vector<std::string> names{"*"};
  std::vector<std::string> server_tools{"web_search"};

  Status judge_head(BindingRules rules, const Query& query) const override;
  Status judge_name(BindingRules rules, const Query& query, std::string_view model) const override;
};

inline bool has_model(const Rule& rule) { return rule.as<ModelRule>() != nullptr; }

}  // namespace penstock::policy
