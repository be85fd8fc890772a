#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "proxy/credentials/minter.hpp"

namespace penstock::credentials {

/// One credential's tokens, by caller. It decides when the minter is called. Safe on any thread.
/// The tasks that it spawned must end before it does.
class TokenCache {
 public:
  static constexpr std::size_t max_callers = 65536;
  static constexpr Duration first_back_off = std::chrono::seconds(1);
  static constexpr Duration longest_back_off = std::chrono::seconds(30);
  static constexpr Duration time_between_drops = std::chrono::seconds(10);

  /// Starts a task on the minter's thread, in the order asked and never inside the call.
  using Spawn = std::function<void(std::function<net::Task<>()>)>;

  TokenCache(Minter& minter, Spawn spawn)
      : minter_(minter), spawn_(std::move(spawn)), per_subject_(minter.is_per_subject()) {}

  /// Null if there is none to be had. Waits, on the caller's own Loop, only if no usable token is at hand.
  net::Task<std::shared_ptr<const Injection>> obtain(Caller caller);
  bool has_token(Caller caller);
  /// An upstream refused this token. A sandbox can provoke that, so it counts only now and then.
  void drop(Caller caller, const Injection& refused);
  void end_grant(std::string_view id);
  void end_all();
  /// On the minter's thread: ends when no fetch or revocation is under way.
  net::Task<> settled();

 private:
  struct Slot;
  struct Hash {
    using is_transparent = void;
    std::size_t operator()(std::string_view key) const { return std::hash<std::string_view>()(key); }
  };

  // These need the lock.
  std::string_view key_of(Caller caller) const;
  std::shared_ptr<Slot> slot_for(std::string_view key, Caller caller);
  void start_fetch(const std::shared_ptr<Slot>& slot);
  void keep(Slot& slot, const std::shared_ptr<const Token>& token);
  void end(Slot& slot);
  void start_revoking(const Slot& slot, std::shared_ptr<const Token> token);

  net::Task<> fetch(std::shared_ptr<Slot> slot);
  net::Task<> retire(std::shared_ptr<const Token> token);
  net::Task<> counted(net::Task<> work);

  Minter& minter_;
  Spawn spawn_;
  std::mutex mutex_;  // Guards the next three, and every slot.
  bool per_subject_;
  std::unordered_map<std::string, std::shared_ptr<Slot>, Hash, std::equal_to<>> slots_;
  std::deque<std::pair<Instant, std::string>> ended_;  // Grants whose slots stay a while, to refuse stragglers.
  std::size_t under_way_ = 0;                          // These two belong to the minter's thread.
  net::Signal work_ended_;
};

}  // namespace penstock::credentials
