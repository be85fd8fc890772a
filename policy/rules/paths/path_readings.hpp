#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policy/base/error.hpp"

namespace penstock::policy {

/// Refuses, as `bad_request`, a path that no rule could judge: above all one with a `..` segment in any spelling. A `.`
/// segment passes only if it is written plainly.
Status check_path(std::string_view path);

/// A path as each kind of upstream would read it. In every reading, escapes are decoded except those of `/`, `%` and
/// control bytes, which are in upper case. Borrows the path, and allocates nothing for a plain one.
class PathReadings {
 public:
  /// A reading is a set of these.
  enum Habit : unsigned {
    decodes_slashes = 1U << 0U,
    takes_backslash_for_slash = 1U << 1U,
    merges_slashes = 1U << 2U,
    drops_parameters_before_decoding = 1U << 3U,
    drops_parameters_after_decoding = 1U << 4U,
    drops_single_dots = 1U << 5U,
  };

  explicit PathReadings(std::string_view path);

  std::string_view as_written() const { return written_; }
  /// The habits that can make a difference to this path.
  unsigned habits() const { return habits_; }
  std::string_view under(unsigned reading) const { return texts_.empty() ? written_ : texts_[reading & habits_]; }

 private:
  std::string_view written_;
  unsigned habits_ = 0;
  std::vector<std::string> texts_;
};

/// Whether `test(reading)` holds for some subset of `habits`.
template <class Test>
bool any_reading(unsigned habits, Test test) {
  for (unsigned reading = habits;; reading = (reading - 1) & habits) {
    if (test(reading)) return true;
    if (reading == 0) return false;
  }
}

}  // namespace penstock::policy
