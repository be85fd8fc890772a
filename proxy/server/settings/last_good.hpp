#pragma once

#include <map>
#include <optional>
#include <string>

#include "policy/rules/policy.hpp"

namespace penstock::server {

/// The text of each included file as it was last in force. A copy in the state directory outlasts the process, so a
/// restart or an upgrade does not cost a team whose file is broken its rules.
class LastGood {
 public:
  std::optional<std::string> text_of(const std::string& path) const;
  void note(const policy::Policy& in_force);

 private:
  std::map<std::string, std::string> texts_;
};

/// As policy::load_chosen, but a team whose file is broken has the rules that `serve` keeps for it.
Result<policy::Policy> load_with_last_good(const std::optional<std::string>& flag);

}  // namespace penstock::server
