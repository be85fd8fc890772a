#include "policy/load/sections/sections.hpp"
#include "policy/load/values.hpp"
#include "policy/yaml/units.hpp"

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

Rate read_budget(const Node& node) {
  const auto budget = parse_budget(read_text(node, "a budget"));
  if (!budget) fail(node.position, "this is not a budget", "write a size and a period, as in 50MB/h or 2GiB/day");
  return *budget;
}

}  // namespace

std::vector<Limit> read_limits(const Node& node) {
  std::vector<Limit> limits;
  for (const Node* item : read_list(node)) {
    const Fields fields(*item, "limits", {"requests", "upload", "download", "concurrent", "per"});
    Limit::Per per = Limit::Per::tool;
    if (const Node* scope = fields.find("per")) {
      if (read_choice(*scope, "limit scope", {"tool", "client"}) == 1) per = Limit::Per::client;
      if (item->entries.size() == 1)
        fail(item->position, "'per' has no limit beside it", "add 'requests', 'upload', 'download' or 'concurrent'");
    }
    for (const Limit::Kind kind : {Limit::Kind::requests, Limit::Kind::upload, Limit::Kind::download}) {
      const Node* rates = fields.find(name_of(kind));
      if (rates == nullptr) continue;
      for (const Node* written : read_filled_list(*rates, name_of(kind))) {
        const Rate rate = kind == Limit::Kind::requests ? read_rate(*written) : read_budget(*written);
        limits.push_back({.kind = kind, .count = rate.count, .period = rate.period, .per = per});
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
