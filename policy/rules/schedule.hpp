#pragma once

#include <bitset>
#include <memory>
#include <string>
#include <vector>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"

namespace cctz {
class time_zone;  // NOLINT(readability-identifier-naming): cctz chose the name.
}

namespace penstock::policy {

/// A rule's `when`: some minutes of the week, by the clocks of one time zone. Immutable.
class Schedule {
 public:
  /// Days are as in "mon-fri" or "sat", and hours as in "09:00-17:00". No days, or no hours, means all.
  static Result<Schedule> parse(const std::vector<std::string>& days, const std::vector<std::string>& hours,
                                const std::string& zone);

  bool includes(WallTime time) const;
  /// Includes every time that `other` does. False where that is not plain to see.
  bool covers(const Schedule& other) const;
  /// The times at which it begins or ends, in the week after `from`.
  std::vector<WallTime> changes_after(WallTime from) const;
  /// "mon-fri 09:00-17:00 Europe/Paris"
  const std::string& text() const { return text_; }

 private:
  static constexpr std::size_t minutes_in_a_day = std::size_t{24} * 60;

  std::bitset<7 * minutes_in_a_day> minutes_;  // From the start of Monday.
  std::shared_ptr<const cctz::time_zone> zone_;
  std::string text_;
};

}  // namespace penstock::policy
