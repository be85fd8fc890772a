#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "policy/base/clock.hpp"
#include "policy/base/json.hpp"
#include "policy/load/amend/rule_choices.hpp"
#include "proxy/audit/read/entry.hpp"
#include "proxy/console/bounded_map.hpp"

namespace penstock::console {

/// Refusals that one rule could lift.
struct Refusal {
  struct Request {
    std::string method, path, url, message, program;
  };

  std::uint64_t number = 0;
  std::string sandbox, tool, grant, host, reason;
  std::vector<Request> requests;  // The first few that differ. The first is shown.
  std::uint64_t port = 0;
  bool is_raw = false;
  std::uint64_t count = 0;
  WallTime last;
  std::optional<boost::json::array> choices;  // Unset until they have been worked out.
  bool is_stale = true;                       // The rules may have changed since then.

  WallTime rank() const { return last; }
  /// Whether it was refused because no rule matched.
  bool lacked_a_rule() const;
  /// Whether a rule might help.
  bool may_have_choices() const { return !host.empty() && (lacked_a_rule() || reason == "approval_timeout"); }
  /// Works out the choices where no proxy can, as if the tool had no rules.
  void choose_offline(const policy::RuleChooser& chooser);
  boost::json::object json() const;
};

/// The recent refusals of one log.
class Refusals {
 public:
  void add(const reports::Entry& entry, std::string_view sandbox, WallTime time);
  void note_change_of_rules();
  /// The group's first request is allowed now. The next takes its place, if there is one.
  void note_lifted(const std::string& key);

  BoundedMap<Refusal, 100> groups;

 private:
  std::uint64_t made_ = 0;
};

}  // namespace penstock::console
