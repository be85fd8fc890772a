#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policy/rules/protocol_rule.hpp"
#include "policy/rules/rule.hpp"

namespace penstock::policy {

/// A rule's `git` key.
struct GitRule final : ProtocolRule {
  /// Each is a slash and then a repository's name, in lower case and without ".git".
  std::vector<PathPattern> repos;
  /// Globs of whole ref names. Empty: fetch only.
  std::vector<std::string> push;
  bool may_delete = false;

  /// `repository` as GitEndpoint has it.
  bool names(std::string_view repository) const;
  bool lists_ref(std::string_view ref) const;

  bool narrows_its_rule() const override { return true; }
  bool matches(const Query& query, std::any& memo) const override;
  std::string suggest(const Query& query) const override;
  std::string describe() const override;
  Reach reach(const Query& query, std::any& memo) const override;
  Status judge_head(BindingRules rules, const Query& query) const override;
  Status judge_name(BindingRules rules, const Query& query, std::string_view branch) const override;
  const Rule* deciding(BindingRules rules, const Query& query) const override;
};

/// Of these git rules, the ones that name the repository, less each whose pattern takes in a narrower one's
/// of the same layer.
std::vector<const Rule*> most_specific_for(std::span<const Rule* const> rules, std::string_view repository);

/// A name under refs/ that `git check-ref-format` accepts.
bool is_ref_name(std::string_view name);

}  // namespace penstock::policy
