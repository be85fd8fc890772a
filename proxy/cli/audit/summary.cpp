#include <algorithm>
#include <optional>
#include <span>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/base/usage.hpp"
#include "proxy/audit/read/table.hpp"
#include "proxy/audit/read/totals.hpp"
#include "proxy/cli/audit/input.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"

namespace penstock::cli {
namespace {

using reports::format_size;
using reports::Tally;
using Tallies = std::span<const Tally* const>;

std::string format_sum(std::string_view name, std::uint64_t sum) {
  if (name == "cost") return sum == 0 ? "-" : format_money(sum);  // A model with no price is not free.
  return name.starts_with("bytes") ? format_size(sum) : std::to_string(sum);
}

void print_tally(const Tally& tally, std::size_t top) {
  std::vector<Tally::Row> rows = tally.rows();
  if (rows.empty()) return;
  std::vector<reports::Table::Column> columns;
  columns.reserve(tally.key_names.size() + tally.sum_names.size());
  for (const std::string_view name : tally.key_names) columns.push_back({upper_case(name)});
  for (const std::string_view name : tally.sum_names) columns.push_back({upper_case(name), true});
  reports::Table table(std::move(columns));
  const std::size_t shown = std::min(rows.size(), top);
  for (std::size_t row = 0; row < shown; ++row) {
    std::vector<std::string> cells = std::move(rows[row].keys);
    for (std::size_t index = 0; index < tally.sum_names.size(); ++index) {
      const std::uint64_t sum = rows[row].sums[index];
      cells.push_back(format_sum(tally.sum_names[index], sum));
    }
    table.add(std::move(cells));
  }
  fmt::print("\n{}{}\n{}", upper_case(tally.name.substr(0, 1)), tally.name.substr(1), table.take());
  if (shown < rows.size()) fmt::print("and {} more, which --top shows\n", rows.size() - shown);
}

void print_text(const reports::Totals& totals, Tallies tallies, std::size_t top) {
  fmt::print("{}", reports::counted(totals.exchanges, "exchange"));
  if (!totals.first_time.empty())
    fmt::print(" from {} to {}", printable(totals.first_time), printable(totals.last_time));
  fmt::print("\n{} allowed, {} denied, {} would be denied; {} unfinished\n{} up, {} down\n", totals.allowed,
             totals.denied, totals.would_deny, totals.unfinished, format_size(totals.bytes_up),
             format_size(totals.bytes_down));
  for (const Tally* tally : tallies) print_tally(*tally, top);
}

void print_as_json(const reports::Totals& totals, Tallies tallies, std::uint64_t skipped) {
  boost::json::object json;
  if (!totals.first_time.empty()) json.insert({{"from", totals.first_time}, {"to", totals.last_time}});
  for (const auto& [name, count] : {std::pair("exchanges", totals.exchanges),
                                    {"allowed", totals.allowed},
                                    {"denied", totals.denied},
                                    {"would_deny", totals.would_deny},
                                    {"unfinished", totals.unfinished},
                                    {"bytes_up", totals.bytes_up},
                                    {"bytes_down", totals.bytes_down},
                                    {"skipped", skipped}}) {
    json[name] = count;
  }
  for (const Tally* tally : tallies) {
    boost::json::array items;
    for (const Tally::Row& row : tally->rows()) {
      boost::json::object& item = items.emplace_back(boost::json::object()).get_object();
      for (std::size_t index = 0; index < row.keys.size(); ++index) item[tally->key_names[index]] = row.keys[index];
      for (std::size_t index = 0; index < tally->sum_names.size(); ++index)
        item[tally->sum_names[index]] = row.sums[index];
      if (boost::json::value* cost = item.if_contains("cost")) *cost = cost->to_number<double>() / micros_in_a_unit;
    }
    json[tally->name] = items;
  }
  print_json(json);
}

}  // namespace

Exit audit_summary(const Options& options) {
  const Result<AuditOptions> wanted = with_default_log(options.audit);
  if (!wanted) return fail(wanted.error().message);
  const Result<reports::Filter> filter = filter_of(*wanted);
  if (!filter) return fail(filter.error().message);
  std::optional<reports::Grouping> grouping;
  if (wanted->by) {
    Result<reports::Grouping> chosen = reports::Grouping::by(*wanted->by);
    if (!chosen) return fail(chosen.error().message);
    grouping = std::move(*chosen);
  }
  AuditInput input(*wanted);
  reports::Totals totals;
  const Status read = reports::read_outcomes(input.logs(), [&](const reports::Entry& entry) {
    if (!filter->passes(entry)) return;
    totals.add(entry);
    if (grouping) grouping->add(entry);
  });
  input.clear_progress();
  if (!read) return fail(read.error().message);
  const auto usual = totals.tallies();
  std::vector<const Tally*> tallies(usual.begin(), usual.end());
  if (grouping) tallies = {&grouping->tally()};
  options.json ? print_as_json(totals, tallies, input.problems()) : print_text(totals, tallies, options.audit.top);
  return Exit::yes;
}

}  // namespace penstock::cli
