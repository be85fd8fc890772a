#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "policy/base/error.hpp"
#include "proxy/audit/read/entry.hpp"

namespace penstock::reports {

/// Sums by key. Past `max_rows` keys, further ones share one row of "(other)", so the sums stay right.
class Tally {
 public:
  static constexpr std::size_t max_rows = 10'000;
  using Sums = std::array<std::uint64_t, 9>;

  struct Row {
    std::vector<std::string> keys;  // Printable.
    Sums sums;
  };

  Tally(std::string_view title, std::vector<std::string_view> keys, std::vector<std::string_view> sums)
      : name(title), key_names(std::move(keys)), sum_names(std::move(sums)) {}

  void add(std::initializer_list<std::string_view> keys, const Sums& sums = {1});
  /// By the first sum, greatest first.
  std::vector<Row> rows() const;

  std::string_view name;
  std::vector<std::string_view> key_names;
  std::vector<std::string_view> sum_names;

 private:
  std::unordered_map<std::string, Sums> sums_;  // The keys are joined by tabs.
  Sums others_{};
  std::string key_;
};

/// Exchanges, bytes, tokens and cost for each value of one key. Exchanges that lack the key share a row.
class Grouping {
 public:
  /// `key` is tool, client, grant, model, replica or label:NAME. It must outlive the result.
  static Result<Grouping> by(std::string_view key);

  void add(const Entry& entry);
  const Tally& tally() const { return tally_; }

 private:
  explicit Grouping(std::string_view key);

  std::string_view value_in(const Entry& entry) const;

  Tally tally_;
};

/// What a log adds up to, in bounded memory. Give it each exchange once, as read_outcomes does.
struct Totals {
  void add(const Entry& entry);
  std::array<const Tally*, 6> tallies() const {
    return {&destinations, &models, &refusals, &failures, &findings, &events};
  }

  std::string first_time;
  std::string last_time;
  std::uint64_t exchanges = 0;
  std::uint64_t allowed = 0;
  std::uint64_t denied = 0;
  std::uint64_t would_deny = 0;
  std::uint64_t unfinished = 0;
  std::uint64_t bytes_up = 0;
  std::uint64_t bytes_down = 0;

  Tally destinations{"destinations", {"tool", "host"}, {"exchanges", "denied", "bytes_up", "bytes_down"}};
  /// The cost is in millionths.
  Tally models{"models",
               {"tool", "model"},
               {"calls", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost"}};
  Tally refusals{"refusals", {"tool", "host", "decision", "reason"}, {"count"}};
  Tally failures{"failures", {"tool", "host", "reason"}, {"count"}};
  Tally findings{"findings", {"tool", "host", "detector", "where", "action"}, {"count"}};
  Tally events{"events", {"event"}, {"count"}};
};

}  // namespace penstock::reports
