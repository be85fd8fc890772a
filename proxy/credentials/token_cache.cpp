#include "proxy/credentials/token_cache.hpp"

#include <algorithm>
#include <unordered_set>
#include <vector>

#include "proxy/net/handover.hpp"

namespace penstock::credentials {
namespace {

constexpr Duration time_to_remember_an_end = std::chrono::minutes(1);
constexpr std::size_t max_revocable_per_caller = 16;

std::shared_ptr<const Injection> injection_of(const std::shared_ptr<const Token>& token) {
  return token ? std::shared_ptr<const Injection>(token, &token->injection) : nullptr;
}

}  // namespace

using Wait = net::Handover<std::shared_ptr<const Token>>;

struct TokenCache::Slot {
  bool is_usable(Instant now) const { return latest && !dropped && now < latest->usable_until; }

  Subject subject;
  std::shared_ptr<const Token> latest;  // Stays known to the scanner, since a secret may outlive its `ttl`.
  std::vector<std::shared_ptr<const Token>> revocable;
  std::unordered_set<const Wait*> waits;  // One for each exchange at most.
  bool dropped = false;
  bool fetching = false;
  bool ended = false;
  Duration back_off{};
  Instant may_fetch_at = Instant::min();
  Instant may_drop_at = Instant::min();
};

std::string_view TokenCache::key_of(Caller caller) const {
  if (!per_subject_) return {};
  return caller.grant.empty() ? caller.tool : caller.grant;
}

std::shared_ptr<TokenCache::Slot> TokenCache::slot_for(std::string_view key, Caller caller) {
  if (const auto found = slots_.find(key); found != slots_.end()) return found->second;
  if (slots_.size() >= max_callers) return nullptr;
  auto slot = std::make_shared<Slot>();
  if (!key.empty()) slot->subject = {std::string(caller.tool), std::string(caller.grant), std::string(caller.labels)};
  return slots_.emplace(key, std::move(slot)).first->second;
}

net::Task<std::shared_ptr<const Injection>> TokenCache::obtain(Caller caller) {
  const Instant now = minter_.clock().now();
  std::shared_ptr<Slot> slot;
  std::optional<Wait> wait;
  {
    const std::lock_guard lock(mutex_);
    slot = slot_for(key_of(caller), caller);
    if (!slot || slot->ended) co_return nullptr;
    const bool usable = slot->is_usable(now) && !minter_.is_outdated();
    if ((!usable || now >= slot->latest->renew_at) && !slot->fetching && now >= slot->may_fetch_at) start_fetch(slot);
    if (usable) co_return injection_of(slot->latest);
    if (!slot->fetching) co_return nullptr;
    slot->waits.insert(&wait.emplace());
  }

  const auto leave = [&](Slot* left) {
    const std::lock_guard lock(mutex_);
    left->waits.erase(&*wait);
  };
  const std::unique_ptr<Slot, decltype(leave)> leaving(slot.get(), leave);
  const std::shared_ptr<const Token> token = co_await wait->value();
  co_return injection_of(token);
}

bool TokenCache::has_token(Caller caller) {
  const std::lock_guard lock(mutex_);
  const auto found = slots_.find(key_of(caller));
  return found != slots_.end() && found->second->is_usable(minter_.clock().now()) && !minter_.is_outdated();
}

void TokenCache::start_fetch(const std::shared_ptr<Slot>& slot) {
  slot->fetching = true;
  spawn_([this, slot] { return counted(fetch(slot)); });
}

net::Task<> TokenCache::fetch(std::shared_ptr<Slot> slot) {
  std::shared_ptr<const Token> token = co_await minter_.mint(slot->subject);

  const std::lock_guard lock(mutex_);
  slot->fetching = false;
  if (!token) {
    slot->back_off = std::clamp(slot->back_off * 2, first_back_off, longest_back_off);
    slot->may_fetch_at = minter_.clock().now() + slot->back_off;
  } else if (token->minted.shared) {
    per_subject_ = false;
    const std::shared_ptr<Slot> shared = slot_for({}, {});
    keep(shared ? *shared : *slot, token);
  } else {
    keep(*slot, token);
  }
  if (slot->ended) {
    end(*slot);
    token = nullptr;
  }
  for (const Wait* wait : std::exchange(slot->waits, {})) wait->sender()(token);
}

void TokenCache::keep(Slot& slot, const std::shared_ptr<const Token>& token) {
  if (slot.latest) minter_.retire(*slot.latest);
  slot.latest = token;
  slot.dropped = false;
  slot.back_off = {};
  if (!token->minted.revocation) return;
  // The token before this one may be in use on an open stream, so it is left until the grant ends.
  std::erase_if(slot.revocable, [now = minter_.clock().now()](const auto& each) { return each->expires <= now; });
  if (slot.revocable.size() == max_revocable_per_caller) {
    start_revoking(slot, slot.revocable.front());
    slot.revocable.erase(slot.revocable.begin());
  }
  slot.revocable.push_back(token);
}

void TokenCache::drop(Caller caller, const Injection& refused) {
  const Instant now = minter_.clock().now();
  const std::lock_guard lock(mutex_);
  const auto found = slots_.find(key_of(caller));
  if (found == slots_.end()) return;
  Slot& slot = *found->second;
  if (!slot.latest || &slot.latest->injection != &refused || now < slot.may_drop_at) return;
  slot.dropped = true;
  slot.may_drop_at = now + time_between_drops;
}

void TokenCache::end_grant(std::string_view id) {
  const Instant now = minter_.clock().now();
  const std::lock_guard lock(mutex_);
  // However fast grants end, they leave room for those that live.
  while (!ended_.empty() && (ended_.front().first <= now || ended_.size() >= max_callers / 4)) {
    slots_.erase(ended_.front().second);
    ended_.pop_front();
  }
  if (id.empty() || (!per_subject_ && !slots_.contains(id))) return;
  const std::shared_ptr<Slot> slot = slot_for(id, {.grant = id});
  if (!slot || slot->ended) return;
  end(*slot);
  ended_.emplace_back(now + time_to_remember_an_end, id);
}

void TokenCache::end_all() {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, slot] : slots_) end(*slot);
}

void TokenCache::end(Slot& slot) {
  slot.ended = true;
  if (slot.latest) spawn_([this, token = std::exchange(slot.latest, nullptr)] { return retire(token); });
  for (auto& token : std::exchange(slot.revocable, {})) {
    if (token->expires > minter_.clock().now()) start_revoking(slot, std::move(token));
  }
}

void TokenCache::start_revoking(const Slot& slot, std::shared_ptr<const Token> token) {
  spawn_([this, subject = slot.subject, token = std::move(token)] { return counted(minter_.revoke(subject, token)); });
}

net::Task<> TokenCache::retire(std::shared_ptr<const Token> token) {
  minter_.retire(*token);
  co_return;
}

net::Task<> TokenCache::counted(net::Task<> work) {
  ++under_way_;
  co_await work;
  --under_way_;
  work_ended_.notify();
}

net::Task<> TokenCache::settled() {
  do {
    while (under_way_ > 0) co_await work_ended_.wait();
    co_await net::Loop::current().yield();  // A fetch that ended may have spawned a revocation.
  } while (under_way_ > 0);
}

}  // namespace penstock::credentials
