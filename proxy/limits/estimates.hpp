#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "policy/rules/limit.hpp"
#include "proxy/limits/client.hpp"

namespace penstock::limits {

/// How much of each budget this process's open calls to models have set aside. Most of that comes back when they end.
/// Safe on any thread.
class Estimates {
 public:
  void add(const policy::Limit& limit, const Client& client, std::uint64_t amount) {
    const std::scoped_lock lock(mutex_);
    amounts_[key_of(limit, client)] += amount;
  }
  void remove(const policy::Limit& limit, const Client& client, std::uint64_t amount) {
    const std::scoped_lock lock(mutex_);
    const Key key = key_of(limit, client);
    const auto left = amounts_[key] -= amount;
    if (left == 0) amounts_.erase(key);
  }
  std::uint64_t of(const policy::Limit& limit, const Client& client) const {
    const std::scoped_lock lock(mutex_);
    const auto found = amounts_.find(key_of(limit, client));
    return found == amounts_.end() ? 0 : found->second;
  }

 private:
  using Key = std::pair<std::string, Client>;

  static Key key_of(const policy::Limit& limit, const Client& client) {
    return {limit.key, limit.per == policy::Limit::Per::client ? client : Client(std::uint64_t{0})};
  }

  mutable std::mutex mutex_;
  std::map<Key, std::uint64_t> amounts_;
};

}  // namespace penstock::limits
