#include "policy/rules/schedule.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include <cctz/civil_time.h>
#include <cctz/time_zone.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include "policy/base/text.hpp"

namespace penstock::policy {
namespace {

constexpr std::array<std::string_view, 7> day_names{"monday", "tuesday",  "wednesday", "thursday",
                                                    "friday", "saturday", "sunday"};

/// Minutes from midnight. `end` lies in the next day for hours that pass midnight.
struct Stretch {
  std::size_t start;
  std::size_t end;
};

Error refuse(std::string why) { return {Reason::bad_configuration, std::move(why)}; }

std::optional<std::size_t> parse_day(std::string_view text) {
  const std::string name = lower_case(trim(text));
  const auto* found = std::ranges::find_if(day_names, [&](std::string_view day) { return day.starts_with(name); });
  if (name.size() < 3 || found == day_names.end()) return std::nullopt;
  return found - day_names.begin();
}

bool add_days(std::string_view text, std::bitset<7>& days) {
  const bool is_range = text.find('-') != std::string_view::npos;
  const std::optional<std::size_t> first = parse_day(take_until(text, '-'));
  const std::optional<std::size_t> last = is_range ? parse_day(text) : first;
  if (!first || !last) return false;
  for (std::size_t day = *first; day != *last; day = (day + 1) % days.size()) days.set(day);
  days.set(*last);
  return true;
}

std::optional<Stretch> parse_hours(const std::string& text) {
  static const RE2 form(R"(([01]?\d|2[0-3]):([0-5]\d) *- *([01]?\d|2[0-4]):([0-5]\d))");
  std::array<std::size_t, 4> parts{};
  if (!RE2::FullMatch(text, form, &parts.at(0), &parts.at(1), &parts.at(2), &parts.at(3))) return std::nullopt;
  constexpr std::size_t day = std::size_t{24} * 60;
  const Stretch stretch{parts[0] * 60 + parts[1], parts[2] * 60 + parts[3]};
  if (stretch.start == stretch.end || stretch.end > day) return std::nullopt;
  return Stretch{stretch.start, stretch.end + (stretch.end < stretch.start ? day : 0)};
}

}  // namespace

Result<Schedule> Schedule::parse(const std::vector<std::string>& days, const std::vector<std::string>& hours,
                                 const std::string& zone) {
  Schedule schedule;
  std::bitset<7> chosen;
  if (days.empty()) chosen.set();
  for (const std::string& text : days) {
    if (!add_days(text, chosen)) return refuse("these are not days; write them as in mon-fri or [sat, sun]");
    schedule.text_ += text + ' ';
  }
  std::vector<Stretch> stretches;
  if (hours.empty()) stretches.push_back({0, minutes_in_a_day});
  for (const std::string& text : hours) {
    const std::optional<Stretch> stretch = parse_hours(text);
    if (!stretch) return refuse("these are not hours; write a start and a different end, as in \"09:00-17:00\"");
    stretches.push_back(*stretch);
    schedule.text_ += text + ' ';
  }
  for (std::size_t day = 0; day < chosen.size(); ++day) {
    for (const auto& [start, end] : stretches) {
      for (std::size_t minute = start; chosen[day] && minute < end; ++minute) {
        schedule.minutes_.set((day * minutes_in_a_day + minute) % schedule.minutes_.size());
      }
    }
  }
  // cctz would also open any path, or take the machine's own zone, on which replicas may differ.
  static const RE2 zone_name("[A-Z][A-Za-z0-9_+/-]{1,63}");
  cctz::time_zone loaded;
  if (!RE2::FullMatch(zone, zone_name) || !cctz::load_time_zone(zone, &loaded)) {
    return refuse("this time zone is unknown; write it as in Europe/Paris or UTC, and have tzdata installed");
  }
  schedule.zone_ = std::make_shared<const cctz::time_zone>(loaded);
  schedule.text_ += zone;
  return schedule;
}

bool Schedule::includes(WallTime time) const {
  constexpr cctz::civil_minute a_monday(1900, 1, 1, 0, 0);
  const cctz::civil_minute local(cctz::convert(time, *zone_));
  return minutes_[static_cast<std::size_t>(local - a_monday) % minutes_.size()];
}

bool Schedule::covers(const Schedule& other) const {
  return minutes_.all() || (*zone_ == *other.zone_ && (other.minutes_ & ~minutes_).none());
}

std::vector<WallTime> Schedule::changes_after(WallTime from) const {
  using std::chrono::minutes;
  std::vector<WallTime> changes;
  bool was_included = includes(from);
  for (WallTime time = floor<minutes>(from); time <= from + std::chrono::weeks(1); time += minutes(1)) {
    if (includes(time) == was_included) continue;
    was_included = !was_included;
    changes.push_back(time);
  }
  return changes;
}

}  // namespace penstock::policy
