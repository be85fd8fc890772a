#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policy/diff/view.hpp"
#include "policy/protocols/offline.hpp"

namespace penstock::policy::diff {

struct Example {
  Decision decided_by(const Tool& tool) const { return decide_offline({tool, nullptr, time}, {method, url, has_body}); }
  bool needs_approval_of(const Tool& tool) const;
  /// "POST https://example.com/a"
  std::string to_string() const;

  std::string method;
  Url url;
  bool has_body = false;  // Set only where the method usually has none.
  WallTime time;
  bool is_timed = false;
};

/// The times in the week from `start` at which each schedule changes, by its text. They are slow to find.
struct Week {
  WallTime start;
  std::map<std::string, std::vector<WallTime>> changes;
};

/// Requests to the place that the two are likely to tell apart, the plainest first.
std::vector<Example> examples_for(const View& before, const View& after, const Place& place, Week& week);

}  // namespace penstock::policy::diff
