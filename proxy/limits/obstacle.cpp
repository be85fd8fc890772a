#include "proxy/limits/obstacle.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/usage.hpp"
#include "proxy/limits/limiter.hpp"

namespace penstock::limits {
namespace {

using namespace std::chrono_literals;
using policy::Limit;

bool is_budget(const Terms& terms) {
  return terms.kind != Limit::Kind::requests && terms.kind != Limit::Kind::concurrent;
}

std::string unit_of(std::chrono::seconds period) {
  if (period == 1s) return "s";
  if (period == 1min) return "min";
  if (period == 1h) return "h";
  if (period == 24h) return "day";
  return fmt::format("{}s", period.count());
}

std::string spell_size(std::uint64_t bytes) {
  const std::uint64_t step = bytes % 1000 == 0 ? 1000 : 1024;
  std::string unit;
  for (const char prefix : std::string_view("KMGT")) {
    if (bytes % step != 0) break;
    bytes /= step;
    unit = fmt::format("{}{}", prefix, step == 1024 ? "i" : "");
  }
  return fmt::format("{}{}B", bytes, unit);
}

std::string figure_of(const Terms& terms) {
  if (terms.kind == Limit::Kind::spend) return format_money(terms.count);
  return is_budget(terms) && terms.kind != Limit::Kind::tokens ? spell_size(terms.count) : std::to_string(terms.count);
}

std::string describe(const Terms& terms) {
  std::string figure = figure_of(terms);
  if (terms.kind != Limit::Kind::concurrent) figure += '/' + unit_of(terms.period);
  return fmt::format("the {}'s limit {{{}: {}{}}}", terms.of_rule ? "rule" : name_of(terms.layer), name_of(terms.kind),
                     figure,
                     terms.per == Limit::Per::client && terms.layer != policy::Layer::grant ? ", per: client" : "");
}

std::string describe(const Obstacle& obstacle) {
  switch (obstacle.kind) {
    case Obstacle::Kind::too_many_clients:
      return fmt::format("is already tracking {} other clients", Limiter::max_clients);
    case Obstacle::Kind::queue_full:
      return fmt::format("is reached, and {} requests are already waiting", Limiter::max_queued);
    case Obstacle::Kind::waited_too_long:
      return fmt::format("is reached, and no slot came free in {} s", queue_timeout.count());
    case Obstacle::Kind::set_aside:
      return "is set aside for calls that have yet to end";
    case Obstacle::Kind::used_up:
      break;
  }
  if (obstacle.terms.kind == Limit::Kind::spend)
    return "has no room for a call that could cost " + format_money(obstacle.needed);
  if (obstacle.terms.kind == Limit::Kind::tokens)
    return fmt::format("has no room for a call that could use {} tokens", obstacle.needed);
  return obstacle.needed > 1 ? fmt::format("has no room for {} more bytes", obstacle.needed) : "is used up";
}

}  // namespace

Error Obstacle::error() const {
  const auto retry_after = static_cast<int>(std::max(std::chrono::ceil<std::chrono::seconds>(wait), 1s).count());
  const std::string advice = needed > terms.count ? "that is more than the whole budget, so send or ask for less"
                                                  : fmt::format("retry in {} s", retry_after);
  return {is_budget(terms) ? Reason::budget_exhausted : Reason::rate_limited,
          fmt::format("{} {}; {}", describe(terms), describe(*this), advice), 0, retry_after};
}

}  // namespace penstock::limits
