#include "proxy/audit/read/totals.hpp"

#include <algorithm>
#include <cmath>

#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "policy/base/usage.hpp"

namespace penstock::reports {
namespace {

constexpr std::size_t max_key_size = 264;  // A host and its port.
constexpr std::size_t max_time_size = 40;
constexpr std::string_view label_prefix = "label:";

/// The model is left empty.
Usage counts_in(const boost::json::object& usage) {
  const auto number = [&](std::string_view name, double scale = 1) -> std::uint64_t {
    const boost::json::value* value = usage.if_contains(name);
    return value != nullptr && value->is_number()
               ? std::llround(std::clamp(value->to_number<double>() * scale, 0.0, 1e18))
               : 0;
  };
  return {.input = number("input_tokens"),
          .output = number("output_tokens"),
          .cache_read = number("cache_read_tokens"),
          .cache_write = number("cache_write_tokens"),
          .cost = number("cost", micros_in_a_unit)};
}

void add_usage(Tally& tally, const Entry& entry) {
  const boost::json::object* usage = object_member(*entry.members, "usage");
  if (usage == nullptr) return;
  const Usage used = counts_in(*usage);
  tally.add({entry.tool, string_member(*usage, "model").value_or("")},
            {1, used.input, used.output, used.cache_read, used.cache_write, used.cost.value_or(0)});
}

/// A call that was refused has no usage, and names its model only as the request did.
std::string_view model_of(const Entry& entry) {
  for (const std::string_view member : {"usage", "operation"}) {
    const boost::json::object* object = object_member(*entry.members, member);
    const std::string_view model = object != nullptr ? string_member(*object, "model").value_or("") : "";
    if (!model.empty()) return model;
  }
  return {};
}

void add_findings(Tally& tally, const Entry& entry, std::string_view host) {
  const boost::json::value* findings = entry.members->if_contains("findings");
  if (findings == nullptr || !findings->is_array()) return;
  for (const boost::json::value& finding : findings->get_array()) {
    if (!finding.is_object()) continue;
    const auto part = [&](std::string_view name) { return string_member(finding.get_object(), name).value_or(""); };
    tally.add({entry.tool, host, part("detector"), part("where"), part("action")}, {entry.count});
  }
}

}  // namespace

void Tally::add(std::initializer_list<std::string_view> keys, const Sums& sums) {
  key_.clear();
  for (const std::string_view key : keys) key_.append(printable(key), 0, max_key_size).append(1, '\t');
  auto row = sums_.find(key_);
  if (row == sums_.end() && sums_.size() < max_rows) row = sums_.emplace(key_, Sums{}).first;
  Sums& so_far = row == sums_.end() ? others_ : row->second;
  std::ranges::transform(so_far, sums, so_far.begin(), std::plus());
}

std::vector<Tally::Row> Tally::rows() const {
  std::vector<Row> rows;
  for (const auto& [joined, sums] : sums_) {
    Row& row = rows.emplace_back(Row{.sums = sums});
    for (std::string_view rest = joined; !rest.empty();) row.keys.emplace_back(take_until(rest, '\t'));
  }
  if (others_[0] != 0) rows.push_back({std::vector<std::string>(key_names.size(), "(other)"), others_});
  std::ranges::sort(rows, [](const Row& a, const Row& b) {
    return a.sums[0] != b.sums[0] ? a.sums[0] > b.sums[0] : a.keys < b.keys;
  });
  return rows;
}

Result<Grouping> Grouping::by(std::string_view key) {
  constexpr std::array<std::string_view, 5> keys{"tool", "client", "grant", "model", "replica"};
  const bool is_label = key.starts_with(label_prefix) && key != label_prefix;
  if (is_label || std::ranges::find(keys, key) != keys.end()) return Grouping(key);
  return Error{Reason::bad_configuration,
               "cannot add up by '" + printable(key) + "'; write tool, client, grant, model, replica or label:NAME"};
}

Grouping::Grouping(std::string_view key)
    : tally_("groups", {key},
             {"exchanges", "denied", "bytes_up", "bytes_down", "input_tokens", "output_tokens", "cache_read_tokens",
              "cache_write_tokens", "cost"}) {}

std::string_view Grouping::value_in(const Entry& entry) const {
  const std::string_view key = tally_.key_names.front();
  if (key.starts_with(label_prefix)) return entry.label(key.substr(label_prefix.size())).value_or("");
  if (key == "model") return model_of(entry);
  return key == "client" ? without_port(entry.text(key)) : entry.text(key);
}

void Grouping::add(const Entry& entry) {
  if (!entry.is_exchange()) return;
  const boost::json::object* usage = object_member(*entry.members, "usage");
  const Usage used = usage != nullptr ? counts_in(*usage) : Usage();
  tally_.add({value_in(entry)},
             {entry.count, entry.decision == "deny" ? entry.count : 0, entry.bytes_up, entry.bytes_down, used.input,
              used.output, used.cache_read, used.cache_write, used.cost.value_or(0)});
}

void Totals::add(const Entry& entry) {
  if (const std::string_view time = entry.time.substr(0, max_time_size); !time.empty()) {
    if (first_time.empty() || time < first_time) first_time = time;
    if (time > last_time) last_time = time;
  }
  if (!entry.is_exchange()) return events.add({entry.event});

  const bool is_denied = entry.decision == "deny";
  const bool is_waived = entry.decision == "would_deny";
  const std::uint64_t count = entry.count;
  exchanges += count;
  allowed += entry.decision == "allow" ? count : 0;
  denied += is_denied ? count : 0;
  would_deny += is_waived ? count : 0;
  unfinished += entry.is_begin() ? 1 : 0;
  bytes_up += entry.bytes_up;
  bytes_down += entry.bytes_down;

  const std::string host = entry.authority();
  destinations.add({entry.tool, host}, {count, is_denied ? count : 0, entry.bytes_up, entry.bytes_down});
  if (entry.is_begin()) failures.add({entry.tool, host, "unfinished"});
  if (is_denied || is_waived) {
    refusals.add({entry.tool, host, entry.decision, entry.reason}, {count});
  } else if (!entry.reason.empty()) {
    failures.add({entry.tool, host, entry.reason}, {count});
  }
  add_usage(models, entry);
  add_findings(findings, entry, host);
}

}  // namespace penstock::reports
