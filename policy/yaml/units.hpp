#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include "policy/base/clock.hpp"

namespace penstock::policy::loader {

/// Always decimal, whatever zeros lead: "1000", "1,000", "1_000" or "1000.0".
std::optional<std::uint64_t> parse_count(std::string_view text);

/// "10s", "1.5 minutes", "1h30m": more than nothing, and a year at most. A bare number is not a duration.
std::optional<Duration> parse_duration(std::string_view text);

/// "4096", "16KiB", "1.5 MB", "10M": from a byte to a petabyte. Units are powers of 1000, or of 1024 with an "i".
std::optional<std::uint64_t> parse_size(std::string_view text);

struct Rate {
  std::uint64_t count;
  std::chrono::seconds period;
};

/// "60/min", "60 per minute", "100/5m".
std::optional<Rate> parse_rate(std::string_view text);
/// "50MB/h", "1.5 GiB per day". The count is of bytes.
std::optional<Rate> parse_budget(std::string_view text);
/// "2M/day", "500k tokens per hour".
std::optional<Rate> parse_token_budget(std::string_view text);
/// "3", "0.30", "$1,000": from nothing to a billion.
std::optional<double> parse_money(std::string_view text);
/// "20/day", "$0.50/h". The count is of millionths.
std::optional<Rate> parse_spending(std::string_view text);

}  // namespace penstock::policy::loader
