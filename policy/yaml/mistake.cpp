#include "policy/yaml/mistake.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <re2/re2.h>

#include "policy/base/text.hpp"

namespace penstock::policy::loader {
namespace {

constexpr std::size_t longest_name = 32;
constexpr std::size_t most_listed = 20;

// Insertions, deletions, changes and swaps of neighbours, in any letter case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<std::size_t>> cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  const auto same = [&](std::size_t i, std::size_t j) { return to_lower(a[i - 1]) == to_lower(b[j - 1]); };
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string_view closest(std::string_view name, const std::vector<std::string_view>& known) {
  if (name.size() > longest_name) return {};
  std::string_view best;
  std::size_t best_distance = name.size() <= 4 ? 2 : 3;
  for (const std::string_view candidate : known) {
    const std::size_t distance = edit_distance(name, candidate);
    if (distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

void fail(Position position, std::string_view what, std::string_view fix) {
  throw Mistake{position, fmt::format("{}; {}", what, fix)};
}

bool may_hold_secret(std::string_view text) {
  // A login or a query; a long word; a word that mixes in digits or capitals. The names that people choose have none.
  static const RE2 sign(R"([@=]|[[:alnum:]]{16}|[[:alnum:]]{5}\d|\d[[:alnum:]]{5}|(?:[a-z]+[A-Z]+){3})", RE2::Latin1);
  return text.size() > 80 || RE2::PartialMatch({text.data(), text.size()}, sign);
}

std::string mention(std::string_view name) {
  if (std::ranges::any_of(name, [](unsigned char c) { return c >= 0x80; })) return "(with a character outside ASCII)";
  const bool is_plain = name.size() <= longest_name && (name == "<<" || is_made_of(name, "_-. "));
  return is_plain && !may_hold_secret(name) ? fmt::format("'{}'", name) : "(not shown)";
}

std::string suggest(std::string_view name, const std::vector<std::string_view>& known) {
  if (const std::string_view best = closest(name, known); !best.empty()) return fmt::format("did you mean '{}'?", best);
  if (known.empty()) return "none is defined, so define it or remove this";
  std::string list = "use one of: ";
  for (std::size_t i = 0; i < std::min(known.size(), most_listed); ++i)
    list.append(i == 0 ? "" : ", ").append(known[i]);
  return known.size() > most_listed ? list + ", ..." : list;
}

}  // namespace penstock::policy::loader
