#include "proxy/limits/allowance.hpp"

#include <algorithm>

namespace penstock::limits {
namespace {

constexpr std::chrono::seconds wait_for_open_calls{10};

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
  Status taken = co_await limiter_.ledger().take(draws, client_);
  is_open_ = taken.has_value();
  if (is_open_) {
    for (const Draw& draw : draws_) limiter_.estimates().add(*draw.limit, client_, draw.taken);
  }
  if (taken || taken.error().reason != Reason::budget_exhausted) co_return taken;

  const Draw* crowded = nullptr;
  for (const Draw* draw : draws) {
    const Result<std::uint64_t> used = co_await limiter_.ledger().used(*draw->limit, client_);
    const std::uint64_t count = draw->limit->count;
    if (!used || *used + draw->least > count + limiter_.estimates().of(*draw->limit, client_)) co_return taken;
    if (crowded == nullptr || *used + draw->least > count) crowded = draw;
  }
  co_return crowded->refusal(Obstacle::Kind::set_aside, wait_for_open_calls);
}

void Allowance::close() {
  if (!std::exchange(is_open_, false)) return;
  for (const Draw& draw : draws_) limiter_.estimates().remove(*draw.limit, client_, draw.taken);
}

void Allowance::settle(Cost used) {
  for (const Draw& draw : draws_) {
    if (const std::uint64_t amount = part_for(draw, used); amount < draw.taken)
      limiter_.ledger().give_back(draw, client_, draw.taken - amount);
  }
  settle_at_least(used);
}

void Allowance::settle_at_least(Cost used) {
  for (const Draw& draw : draws_) {
    if (const std::uint64_t amount = part_for(draw, used); amount > draw.taken)
      limiter_.ledger().charge(draw, client_, amount - draw.taken);
  }
  close();
}

}  // namespace penstock::limits
