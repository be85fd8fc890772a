#include "proxy/audit/read/filter.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/formats.hpp"
#include "policy/base/text.hpp"
#include "policy/yaml/units.hpp"

namespace penstock::reports {
namespace {

bool is_listed(const std::vector<std::string>& values, std::string_view value) {
  return values.empty() || std::ranges::find(values, value) != values.end();
}

}  // namespace

bool Filter::passes(const Entry& entry) const {
  if (!is_listed(tools, entry.tool) || !is_listed(decisions, entry.decision) || !is_listed(grants, entry.grant)) {
    return false;
  }
  for (const auto& [name, values] : labels) {
    const std::optional<std::string_view> value = entry.label(name);
    if (!value || !is_listed(values, *value)) return false;
  }
  if (!hosts.empty()) {
    const Result<Host> host = Host::parse(entry.host);
    if (!host || std::ranges::none_of(hosts, [&](const auto& pattern) { return pattern.matches(*host); })) return false;
  }
  if (!since && !until) return true;
  const std::optional<WallTime> time = parse_iso_time(entry.time);
  return time && (!since || *time >= *since) && (!until || *time < *until);
}

Result<WallTime> parse_moment(std::string_view text, WallTime now) {
  if (const auto ago = policy::loader::parse_duration(text)) return now - *ago;
  std::string written(text);
  std::ranges::replace(written, ' ', 'T');
  for (const char* left_out : {"", "Z", ":00Z", "T00:00:00Z"}) {
    if (const auto time = parse_iso_time(written + left_out)) return *time;
  }
  return Error{Reason::bad_configuration,
               fmt::format("'{}' is not a time; write 10m, 2h, 2026-01-02 or 2026-01-02T03:04:05Z", printable(text))};
}

}  // namespace penstock::reports
