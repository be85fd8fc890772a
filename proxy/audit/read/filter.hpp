#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policy/base/clock.hpp"
#include "policy/rules/host_pattern.hpp"
#include "proxy/audit/read/entry.hpp"

namespace penstock::reports {

/// A record must pass every part that is set, and any one value of a list.
struct Filter {
  std::vector<std::string> tools;
  std::vector<policy::HostPattern> hosts;
  std::vector<std::string> decisions;
  std::vector<std::string> grants;
  std::map<std::string, std::vector<std::string>> labels;  // Each name is a part.
  std::optional<WallTime> since;                           // Included.
  std::optional<WallTime> until;                           // Not included.

  bool passes(const Entry& entry) const;
};

/// A duration before `now`, such as "10m"; or a date, with an optional time and offset. With no offset it is UTC.
Result<WallTime> parse_moment(std::string_view text, WallTime now);

}  // namespace penstock::reports
