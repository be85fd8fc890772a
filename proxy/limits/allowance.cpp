#include "proxy/limits/allowance.hpp"

#include <algorithm>

namespace penstock::limits {
namespace {

bool is_spend(const Draw& draw) { return draw.limit->kind == policy::Limit::Kind::spend; }

std::uint64_t part_for(const Draw& draw, Allowance::Cost cost) { return is_spend(draw) ? cost.spend : cost.tokens; }

}  // namespace

void Allowance::add(std::span<const policy::Limit> limits, bool of_rule) {
  for (const policy::Limit& limit : limits) {
    const auto is_it = [&](const Draw& draw) { return draw.limit->key == limit.key; };
    if (limit.is_for_models() && std::ranges::none_of(draws_, is_it)) draws_.push_back({&limit, of_rule});
  }
}

bool Allowance::has_spend() const { return std::ranges::any_of(draws_, is_spend); }

net::Task<Status> Allowance::reserve(Cost least, Cost most) {
  std::vector<Draw*> draws;
  for (Draw& draw : draws_) {
    draw.least = part_for(draw, least);
    draw.most = part_for(draw, most);
    if (draw.most > 0) draws.push_back(&draw);
  }
  if (draws.empty()) co_return Status();
  co_return co_await ledger_->take(std::move(draws), client_);
}

void Allowance::settle(Cost used) {
  for (const Draw& draw : draws_) {
    if (const std::uint64_t amount = part_for(draw, used); amount < draw.taken)
      ledger_->give_back(draw, client_, draw.taken - amount);
  }
  settle_at_least(used);
}

void Allowance::settle_at_least(Cost used) {
  for (const Draw& draw : draws_) {
    if (const std::uint64_t amount = part_for(draw, used); amount > draw.taken)
      ledger_->charge(draw, client_, amount - draw.taken);
  }
}

}  // namespace penstock::limits
