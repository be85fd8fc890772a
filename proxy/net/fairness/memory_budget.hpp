#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "policy/base/error.hpp"
#include "proxy/net/signal.hpp"
#include "proxy/net/task.hpp"

namespace penstock::net {

class MemoryBudget;

/// What one client holds of the budget, on all workers together, and the lane in which its tasks run.
class ClientAccount {
 public:
  ClientAccount(MemoryBudget& budget, std::string name, Lane lane)
      : budget_(budget), name_(std::move(name)), lane_(lane) {}
  ClientAccount(const ClientAccount&) = delete;
  ~ClientAccount();

  const std::string& name() const { return name_; }
  Lane lane() const { return lane_; }
  std::size_t used() const { return used_.load(std::memory_order_relaxed); }

 private:
  friend class MemoryCharge;

  /// So many sixteenths of what the other clients leave free.
  std::size_t part(std::size_t sixteenths) const;

  MemoryBudget& budget_;
  std::string name_;
  Lane lane_;
  std::atomic<std::size_t> used_ = 0;
};
using AccountPtr = std::shared_ptr<ClientAccount>;

/// The memory that clients may make the process hold. Safe on any thread. It must outlive its accounts.
///
/// A client near its share gets no wide windows. At its share, its new requests wait and are then refused. When the
/// budget is nearly full, or a much lighter client lacks room, the heaviest client loses connections.
class MemoryBudget {
 public:
  /// `on_pressure` is called on any thread when someone should ask `client_to_shed`.
  explicit MemoryBudget(
      std::size_t limit, std::function<void()> on_pressure = [] {})
      : limit_(limit), on_pressure_(std::move(on_pressure)) {}

  /// The same account for as long as anyone holds it.
  AccountPtr account_of(const std::string& client);
  /// The client that must give memory back. Null once none need, and only then can `on_pressure` be called again.
  AccountPtr client_to_shed();

  /// Whether much has been given back since this was last true.
  bool take_has_receded();

  void set_limit(std::size_t limit) { limit_ = limit; }
  std::size_t limit() const { return limit_.load(std::memory_order_relaxed); }
  std::size_t used() const { return used_.load(std::memory_order_relaxed); }

 private:
  friend class ClientAccount;
  friend class MemoryCharge;

  bool is_nearly_full() const { return used() > limit() - limit() / 16; }
  std::size_t free() const { return limit() - std::min(used(), limit()); }
  void press();

  std::atomic<std::size_t> limit_;
  std::atomic<std::size_t> used_ = 0;
  std::atomic<std::size_t> peak_ = 0;
  std::atomic<std::size_t> wanted_ = 0;  // In all, by the last client that did not fit.
  std::atomic<bool> is_pressed_ = false;
  std::function<void()> on_pressure_;
  std::mutex mutex_;  // Guards the rest.
  std::map<std::string, std::weak_ptr<ClientAccount>, std::less<>> accounts_;
  std::array<std::size_t, std::numeric_limits<Lane>::max() + 1> accounts_in_lane_{};
};

/// One holder's part of an account, given back when it is destroyed. For one thread. With no account, everything fits.
class MemoryCharge {
 public:
  MemoryCharge() = default;
  explicit MemoryCharge(AccountPtr account) : account_(std::move(account)) {}
  MemoryCharge(const MemoryCharge&) = delete;
  ~MemoryCharge() { set(0); }

  const AccountPtr& account() const { return account_; }
  std::size_t size() const { return size_; }
  void move_to(AccountPtr account);
  /// Gives it a larger share, so that a client's crowded connections do not starve its others.
  void favour() { is_favoured_ = true; }
  /// Fails with `overloaded` if the client is so far past its share that no more of its requests may wait.
  Status check() const;

  /// For memory that is held already.
  void set(std::size_t size);
  /// As `set`, but it only grows. Fails with `overloaded` if it grew past the client's share.
  Status cover(std::size_t size);
  /// For memory that is about to be taken. Waits two seconds at most for room, and else fails with `overloaded`.
  Task<Status> reserve(std::size_t size);
  /// For memory that would only make things quicker. It is added only within half of the client's share.
  bool add_if_plentiful(std::size_t more);

 private:
  bool fits(std::size_t size) const;
  std::size_t share_in_sixteenths() const { return is_favoured_ ? 12 : 10; }

  AccountPtr account_;
  std::size_t size_ = 0;
  bool is_favoured_ = false;
};

}  // namespace penstock::net
