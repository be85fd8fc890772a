#include "proxy/net/fairness/memory_budget.hpp"

#include <utility>
#include <vector>

#include "proxy/net/deadline.hpp"

namespace penstock::net {
namespace {

constexpr Duration retry_interval = std::chrono::milliseconds(100);
constexpr int max_retries = 20;
constexpr std::size_t worth_giving_back = std::size_t{4} << 20U;

Error over_share() {
  return {.reason = Reason::overloaded,
          .message = "this client holds its whole share of server.max_memory; let some requests end, and try again",
          .retry_after = 1};
}

}  // namespace

ClientAccount::~ClientAccount() {
  const std::scoped_lock lock(budget_.mutex_);
  --budget_.accounts_in_lane_[lane_];
  // The name may have a new account already.
  const auto entry = budget_.accounts_.find(name_);
  if (entry != budget_.accounts_.end() && entry->second.expired()) budget_.accounts_.erase(entry);
}

std::size_t ClientAccount::part(std::size_t sixteenths) const {
  const std::size_t total = budget_.used(), limit = budget_.limit();
  const std::size_t others = total - std::min(total, used());
  return (limit - std::min(limit, others)) / 16 * sixteenths;
}

AccountPtr MemoryBudget::account_of(const std::string& client) {
  const std::scoped_lock lock(mutex_);
  std::weak_ptr<ClientAccount>& entry = accounts_[client];
  AccountPtr account = entry.lock();
  if (account) return account;
  auto* const emptiest = std::min_element(accounts_in_lane_.begin() + shared_lane + 1, accounts_in_lane_.end());
  ++*emptiest;
  entry = account =
      std::make_shared<ClientAccount>(*this, client, static_cast<Lane>(emptiest - accounts_in_lane_.begin()));
  return account;
}

AccountPtr MemoryBudget::client_to_shed() {
  std::vector<AccountPtr> all;  // Outlives the lock, which an account's destructor takes.
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [name, entry] : accounts_) {
      if (AccountPtr account = entry.lock()) all.push_back(std::move(account));
    }
  }
  const auto heaviest = std::ranges::max_element(all, {}, &ClientAccount::used);
  const std::size_t wanted = wanted_;
  if (heaviest != all.end()) {
    const bool crowds_out = free() / 2 < wanted && (*heaviest)->used() > 2 * wanted;
    if (is_nearly_full() || crowds_out) return *heaviest;
  }
  wanted_ = 0;
  is_pressed_ = false;
  return nullptr;
}

bool MemoryBudget::take_has_receded() {
  const std::size_t now = used();
  if (peak_ < 2 * now + worth_giving_back) return false;
  peak_ = now;
  return true;
}

void MemoryBudget::press() {
  if (!is_pressed_.exchange(true)) on_pressure_();
}

void MemoryCharge::move_to(AccountPtr account) {
  const std::size_t size = size_;
  set(0);
  account_ = std::move(account);
  set(size);
}

void MemoryCharge::set(std::size_t size) {
  const std::size_t before = std::exchange(size_, size);
  if (!account_ || size == before) return;
  MemoryBudget& budget = account_->budget_;
  // A decrease wraps around, as it should.
  account_->used_.fetch_add(size - before, std::memory_order_relaxed);
  const std::size_t total = budget.used_.fetch_add(size - before, std::memory_order_relaxed) + size - before;
  if (size < before) return;
  if (total > budget.peak_.load(std::memory_order_relaxed)) budget.peak_.store(total, std::memory_order_relaxed);
  if (budget.is_nearly_full()) budget.press();
}

Status MemoryCharge::check() const {
  if (!account_) return {};
  // Others may have overshot the budget for a moment, and a client that holds little can wait for that to pass.
  const std::size_t most = std::max(account_->part(share_in_sixteenths() + 1), account_->budget_.limit() / 64);
  return account_->used() <= most ? Status() : over_share();
}

bool MemoryCharge::fits(std::size_t size) const {
  if (!account_ || size <= size_) return true;
  const std::size_t wanted = account_->used() + size - size_;
  if (wanted <= account_->part(share_in_sixteenths())) return true;
  MemoryBudget& budget = account_->budget_;
  // A client that holds next to nothing does not wait while those that overshot the budget are shed.
  if (wanted <= budget.limit() / 256 && budget.used() / 5 <= budget.limit() / 4) return true;
  // Only a client that would hold little can claim room from the others.
  if (wanted < budget.limit() / 3) {
    budget.wanted_ = wanted;
    budget.press();
  }
  return false;
}

Status MemoryCharge::cover(std::size_t size) {
  const bool has_room = fits(size);
  set(std::max(size, size_));
  return has_room ? Status() : over_share();
}

Task<Status> MemoryCharge::reserve(std::size_t size) {
  if (account_ && size > account_->budget_.limit() / 16 * share_in_sixteenths()) {
    co_return Error{Reason::too_large, "this needs more than one client's share of server.max_memory", 413};
  }
  for (int retries = 0; !fits(size); ++retries) {
    if (retries == max_retries) co_return over_share();
    co_await sleep_for(retry_interval);
  }
  set(std::max(size, size_));
  co_return Status();
}

bool MemoryCharge::add_if_plentiful(std::size_t more) {
  if (account_ && account_->used() + more > account_->part(share_in_sixteenths() / 2)) return false;
  set(size_ + more);
  return true;
}

}  // namespace penstock::net
