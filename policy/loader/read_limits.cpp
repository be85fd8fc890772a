#include "policy/loader/sections.hpp"
#include "policy/loader/units.hpp"
#include "policy/loader/values.hpp"

namespace penstock::policy::loader {
namespace {

constexpr std::uint64_t largest_count = 1'000'000'000'000;

Rate read_rate(const Node& node) {
  const auto rate = parse_rate(read_text(node, "a rate"));
  if (!rate || rate->count > largest_count) {
    fail(node.position, "this is not a rate",
         "write a whole number and a period, as in 10/s, 60/min, 500/h or 9000/day");
  }
  if (rate->count == 0) fail(node.position, "a rate of 0 admits nothing", "use a deny rule, or remove the limit");
  return *rate;
}

}  // namespace

std::vector<Limit> read_limits(const Node& node) {
  std::vector<Limit> limits;
  for (const Node* item : read_list(node)) {
    const Fields fields(*item, "limits", {"requests", "concurrent", "per"});
    Limit::Per per = Limit::Per::tool;
    if (const Node* scope = fields.find("per")) {
      if (read_choice(*scope, "limit scope", {"tool", "client"}) == 1) per = Limit::Per::client;
      if (item->entries.size() == 1)
        fail(item->position, "'per' has no limit beside it", "add 'requests' or 'concurrent'");
    }
    if (const Node* requests = fields.find("requests")) {
      for (const Node* written : read_filled_list(*requests, "requests")) {
        const Rate rate = read_rate(*written);
        limits.push_back({.kind = Limit::Kind::requests, .count = rate.count, .period = rate.period, .per = per});
      }
    }
    if (const Node* concurrent = fields.find("concurrent")) {
      const std::uint64_t count = read_count(*concurrent, "a number of requests", largest_count);
      limits.push_back({.kind = Limit::Kind::concurrent, .count = count, .per = per});
    }
  }
  return limits;
}

}  // namespace penstock::policy::loader
