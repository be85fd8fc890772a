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

Rate read_token_budget(const Node& node) {
  const auto budget = parse_token_budget(read_text(node, "a budget"));
  if (!budget)
    fail(node.position, "this is not a budget of tokens", "write a number and a period, as in 500k/h or 2M/day");
  return *budget;
}

Rate read_spending(const Node& node) {
  const auto budget = parse_spending(read_text(node, "a budget"));
  if (!budget)
    fail(node.position, "this is not a budget of money", "write an amount and a period, as in 0.50/h or 20/day");
  return *budget;
}

double read_price(const Node& node) {
  const std::optional<double> price = parse_money(read_text(node, "a price"));
  if (!price) fail(node.position, "this is not a price", "write what a million tokens cost, as in 3 or 0.25");
  return *price;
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
    const Fields fields(*item, "limits", {"requests", "upload", "download", "tokens", "spend", "concurrent", "per"});
    Limit::Per per = Limit::Per::tool;
    if (const Node* scope = fields.find("per")) {
      if (read_choice(*scope, "limit scope", {"tool", "client"}) == 1) per = Limit::Per::client;
      if (item->entries.size() == 1)
        fail(item->position, "'per' has no limit beside it",
             "add 'requests', 'upload', 'download', 'tokens', 'spend' or 'concurrent'");
    }
    using enum Limit::Kind;
    for (const auto& [kind, read] : {std::pair(requests, &read_rate),
                                     {upload, read_budget},
                                     {download, read_budget},
                                     {tokens, read_token_budget},
                                     {spend, read_spending}}) {
      const Node* rates = fields.find(name_of(kind));
      if (rates == nullptr) continue;
      for (const Node* written : read_filled_list(*rates, name_of(kind))) {
        const Rate rate = read(*written);
        limits.push_back({.kind = kind, .count = rate.count, .period = rate.period, .per = per});
      }
    }
    if (const Node* most = fields.find("concurrent")) {
      const std::uint64_t count = read_count(*most, "a number of requests", largest_count);
      limits.push_back({.kind = Limit::Kind::concurrent, .count = count, .per = per});
    }
  }
  return limits;
}

Limit read_freeze_after(const Node& node) {
  constexpr std::uint64_t most_refusals = 10'000;
  const Node& refusals = Fields(node, "freeze_after", {"refusals"}).need("refusals", "50/min");
  const Rate rate = read_rate(refusals);
  if (rate.count > most_refusals) fail(refusals.position, "this is more than 10,000 refusals", "use a shorter period");
  return {.count = rate.count, .period = rate.period};
}

std::vector<Price> read_prices(const Node& node) {
  std::vector<Price> prices;
  for (const auto& [key, value] : read_named(node, "prices")) {
    const Fields fields(*value, "price", {"input", "output", "cache_read", "cache_write"});
    const Node& input = fields.need("input", "3");
    const auto or_input = [&](std::string_view name) {
      return read_price(fields.find(name) != nullptr ? *fields.find(name) : input);
    };
    prices.push_back({std::string(read_text(*key, "a model's name")), read_price(input),
                      read_price(fields.need("output", "15")), or_input("cache_read"), or_input("cache_write")});
  }
  return prices;
}

}  // namespace penstock::policy::loader
