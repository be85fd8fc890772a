#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policy/rules/policy.hpp"

namespace penstock::policy::diff {

/// One version of a tool. Borrows both.
struct Side {
  const Policy& policy;
  const Tool& tool;
};

/// The hosts of a pattern that no narrower one names, on one port. Every rule matches all of them or none.
struct Place {
  HostPattern host;
  std::uint16_t port;
};

/// The places that the rules of the two tell apart.
std::vector<Place> places_of(const Side& before, const Side& after);

using Rules = std::vector<const Rule*>;

/// The rules of one side that apply at one place, in the policy's order.
struct View {
  View(const Side& of, const Place& place);
  View(const View&) = delete;

  /// The same for two views that decide alike, on the same terms.
  std::string fingerprint() const;
  Rules all() const;

  const Side& side;
  Rules requests;  // Allow rules. Under `enforce: false`, the last is one for all that is left.
  Rules tunnels;   // Those of the mode that the place has.
  Rules deny;      // The ceiling's too, as in the next.
  Rules binding;
  std::optional<Rules> ceiling;  // Its allow rules, if it has the key.

 private:
  std::optional<Rule> open_request_;
  std::optional<Rule> open_tunnel_;
};

/// All that a rule matches at a place, and its terms.
std::string fingerprint_of(const Rule& rule);

}  // namespace penstock::policy::diff
