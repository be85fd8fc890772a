#include "proxy/limits/account.hpp"

namespace penstock::limits {

Account::~Account() {
  for (Credit& credit : credits_) release(credit);
}

bool Account::has(Kind kind) const {
  return std::ranges::any_of(credits_, [kind](const Credit& credit) { return credit.is(kind); });
}

net::Task<Status> Account::open(std::uint64_t upload) {
  std::vector<Credit*> all;
  for (Credit& credit : credits_) {
    if (credit.is(Kind::upload)) credit.expected = upload;
    credit.draw.most = credit.is(Kind::requests) ? 1 : credit.expected;
    credit.draw.least = std::max<std::uint64_t>(credit.expected, 1);
    all.push_back(&credit);
  }
  return renew(std::move(all));
}

net::Task<Status> Account::expect(Kind kind, std::uint64_t size) {
  std::vector<Credit*> lacking;
  for (Credit& credit : credits_) {
    if (!credit.is(kind) || size == 0) continue;
    credit.expected = credit.draw.least = credit.draw.most = size;
    lacking.push_back(&credit);
  }
  return renew(std::move(lacking));
}

bool Account::try_spend(Kind kind, std::uint64_t size) {
  const Instant now = clock_.now();
  for (const Credit& credit : credits_) {
    if (credit.is(kind) && !credit.covers(size, now)) return false;
  }
  deduct(kind, size);
  return true;
}

net::Task<Result<std::uint64_t>> Account::spend(Kind kind, std::uint64_t size, std::uint64_t least) {
  const Instant now = clock_.now();
  std::vector<Credit*> lacking;
  for (Credit& credit : credits_) {
    if (!credit.is(kind) || credit.covers(size, now)) continue;
    const std::uint64_t block = std::min({credit.spent, credit.draw.limit->count / 64, max_block});
    credit.draw.least = least;
    credit.draw.most =
        credit.expected >= size ? credit.expected : size + (ledger_.is_shared(*credit.draw.limit) ? block : 0);
    lacking.push_back(&credit);
  }
  const Status renewed = co_await renew(std::move(lacking));
  if (!renewed) co_return renewed.error();
  for (const Credit& credit : credits_) {
    if (credit.is(kind)) size = std::min(size, credit.left);
  }
  deduct(kind, size);
  co_return size;
}

void Account::refund() {
  for (Credit& credit : credits_) {
    credit.left = credit.draw.taken;
    release(credit);
  }
}

net::Task<Status> Account::renew(std::vector<Credit*> credits) {
  if (credits.empty()) co_return Status();
  std::vector<Draw*> draws;
  draws.reserve(credits.size());
  for (Credit* credit : credits) {
    release(*credit);
    draws.push_back(&credit->draw);
  }
  const Instant asked = clock_.now();  // The ledger's own time can only be later.
  Status taken = co_await ledger_.take(std::move(draws), client_);
  if (!taken) co_return taken;
  for (Credit* credit : credits) {
    credit->left = credit->is(Kind::requests) ? 0 : credit->draw.taken;
    credit->good_until = asked + credit->draw.life();
  }
  co_return Status();
}

void Account::release(Credit& credit) {
  if (credit.left > 0) ledger_.give_back(credit.draw, client_, credit.left);
  credit.left = credit.draw.taken = 0;
}

void Account::deduct(Kind kind, std::uint64_t size) {
  for (Credit& credit : credits_) {
    if (!credit.is(kind)) continue;
    credit.left -= size;
    credit.spent += size;
    credit.expected -= std::min(credit.expected, size);
  }
}

}  // namespace penstock::limits
