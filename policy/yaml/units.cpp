#include "policy/yaml/units.hpp"

#include <charconv>
#include <cmath>
#include <string>

#include <re2/re2.h>

#include "policy/base/text.hpp"
#include "policy/base/usage.hpp"

namespace penstock::policy::loader {
namespace {

constexpr double seconds_in_a_year = 366 * 86400;

std::optional<double> seconds_in(std::string_view unit) {
  struct Unit {
    std::string_view spellings;
    double seconds;
  };
  static constexpr Unit units[] = {
      {"ms msec msecs millisecond milliseconds", 0.001},
      {"s sec secs second seconds", 1},
      {"m min mins minute minutes", 60},
      {"h hr hrs hour hours", 3600},
      {"d day days", 86400},
  };
  for (const Unit& known : units) {
    for (std::string_view rest = known.spellings; !rest.empty();) {
      if (equals_ignoring_case(take_until(rest, ' '), unit)) return known.seconds;
    }
  }
  return std::nullopt;
}

std::optional<Rate> rate_of(std::optional<std::uint64_t> count, const std::string& window) {
  const auto period = parse_duration(is_digit(window.front()) ? window : '1' + window);
  if (!count || !period || *period % std::chrono::seconds(1) != Duration::zero()) return std::nullopt;
  return Rate{*count, std::chrono::duration_cast<std::chrono::seconds>(*period)};
}

/// At the slash, or the word "per".
bool split_rate(std::string_view text, std::string& amount, std::string& window) {
  static const RE2 shape(R"((?i)(.+?) *(?:/|per ) *(.+))");
  return RE2::FullMatch({text.data(), text.size()}, shape, &amount, &window);
}

}  // namespace

std::optional<std::uint64_t> parse_count(std::string_view text) {
  static const RE2 shape(R"((\d+(?:_\d+)*|\d{1,3}(?:,\d{3})+)(?:\.0)?)");
  std::string digits;
  if (!RE2::FullMatch({text.data(), text.size()}, shape, &digits)) return std::nullopt;
  std::erase_if(digits, [](char c) { return !is_digit(c); });
  return parse_unsigned(digits);
}

std::optional<Duration> parse_duration(std::string_view text) {
  static const RE2 term(R"((\d{1,12}(?:\.\d+)?) *([[:alpha:]]+) *)");
  re2::StringPiece rest(text.data(), text.size());
  double seconds = 0;
  for (std::string digits, unit; !rest.empty();) {
    if (!RE2::Consume(&rest, term, &digits, &unit)) return std::nullopt;
    const auto scale = seconds_in(unit);
    if (!scale) return std::nullopt;
    double number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    seconds += number * *scale;
  }
  if (seconds < 0.001 || seconds > seconds_in_a_year) return std::nullopt;
  return std::chrono::milliseconds(std::llround(seconds * 1000));
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  static const RE2 shape(R"((?i)([\d,_]+)(\.\d+)? *(?:([kmgt])(i?))?(?:b|bytes?)?)");
  std::string whole, fraction, prefix, binary;
  if (!RE2::FullMatch({text.data(), text.size()}, shape, &whole, &fraction, &prefix, &binary)) return std::nullopt;
  const auto count = parse_count(whole);
  if (!count) return std::nullopt;
  double part = 0;
  std::from_chars(fraction.data(), fraction.data() + fraction.size(), part);
  const std::size_t power = prefix.empty() ? 0 : std::string_view("kmgt").find(to_lower(prefix.front())) + 1;
  const double bytes = (static_cast<double>(*count) + part) * std::pow(binary.empty() ? 1000 : 1024, power);
  if (bytes < 1 || bytes > 1e15) return std::nullopt;
  return std::llround(bytes);
}

std::optional<Rate> parse_rate(std::string_view text) {
  static const RE2 shape(R"((?i)([\d,_]+) *(?:r|reqs?|requests?)? *(?:/|per ) *(.+))");
  std::string digits;
  std::string window;
  if (!RE2::FullMatch({text.data(), text.size()}, shape, &digits, &window)) return std::nullopt;
  return rate_of(parse_count(digits), window);
}

std::optional<Rate> parse_budget(std::string_view text) {
  std::string size;
  std::string window;
  if (!split_rate(text, size, window)) return std::nullopt;
  return rate_of(parse_size(size), window);
}

std::optional<Rate> parse_token_budget(std::string_view text) {
  static const RE2 shape(R"((?i)([\d,_.]+ *[kmg]?) *(?:tokens?)? *(?:/|per ) *(.+))");
  std::string count, window;
  if (!RE2::FullMatch({text.data(), text.size()}, shape, &count, &window)) return std::nullopt;
  return rate_of(parse_size(trim(count)), window);
}

std::optional<double> parse_money(std::string_view text) {
  static const RE2 shape(R"([$€£¥]? *([\d,_]*)(\.\d+)?)");
  std::string whole, fraction;
  if (!RE2::FullMatch({text.data(), text.size()}, shape, &whole, &fraction)) return std::nullopt;
  const std::optional<std::uint64_t> units = whole.empty() && !fraction.empty() ? 0 : parse_count(whole);
  if (!units || *units >= 1'000'000'000) return std::nullopt;
  double part = 0;
  std::from_chars(fraction.data(), fraction.data() + fraction.size(), part);
  return static_cast<double>(*units) + part;
}

std::optional<Rate> parse_spending(std::string_view text) {
  std::string amount, window;
  if (!split_rate(text, amount, window)) return std::nullopt;
  const long long micros = std::llround(parse_money(amount).value_or(0) * micros_in_a_unit);
  return micros > 0 ? rate_of(micros, window) : std::nullopt;
}

}  // namespace penstock::policy::loader
