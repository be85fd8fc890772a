#include "proxy/console/record_filter.hpp"

#include <algorithm>

#include "policy/base/json.hpp"
#include "policy/base/text.hpp"

namespace penstock::console {
namespace {

bool contains(std::string_view text, std::string_view word) {
  return word.empty() || !std::ranges::search(text, word, {}, to_lower, to_lower).empty();
}

bool holds(const boost::json::value& value, std::string_view word) {
  if (const boost::json::string* text = value.if_string()) return contains(*text, word);
  if (const boost::json::array* items = value.if_array()) {
    return std::ranges::any_of(*items, [&](const boost::json::value& item) { return holds(item, word); });
  }
  const boost::json::object* members = value.if_object();
  return members != nullptr &&
         std::ranges::any_of(*members, [&](const auto& member) { return holds(member.value(), word); });
}

/// Hashes, ids and times are left out, since a short number would be found in many by chance.
bool mentions(const reports::Entry& entry, std::string_view word) {
  constexpr std::size_t shortest_id = 8;
  const auto is_in = [&](const auto& member) {
    const std::string_view key = member.key();
    const bool is_random = key == "id" || key == "grant" || key == "time" || key == "client" || key == "policy";
    // The replica has a filter of its own, and its name would be found in every record.
    return key != "prev" && key != "replica" && (!is_random || word.size() >= shortest_id) &&
           holds(member.value(), word);
  };
  return std::ranges::any_of(*entry.members, is_in) || parse_unsigned(word) == entry.status ||
         contains(entry.url(), word);
}

}  // namespace

bool RecordFilter::passes(const reports::Entry& entry) const {
  const auto fits = [](std::string_view wanted, std::string_view value) { return wanted.empty() || wanted == value; };
  if (!fits(decision, entry.decision) || !fits(tool, entry.tool) || !fits(grant, entry.grant) ||
      !(method.empty() || equals_ignoring_case(method, entry.method)) || !contains(entry.host, trim(host))) {
    return false;
  }
  if (!replica.empty() && replica != entry.text("replica")) return false;
  for (std::string_view rest = search; !rest.empty();) {
    if (const std::string_view word = take_until(rest, ' '); !word.empty() && !mentions(entry, word)) return false;
  }
  return true;
}

}  // namespace penstock::console
