#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <unordered_map>

#include "policy/base/clock.hpp"
#include "policy/base/host.hpp"

namespace penstock::dns {

/// Which name each synthetic address stands for. Each client has entries of its own, so what one asks changes nothing
/// for another. Safe on any thread. The clock must outlive it.
///
/// A client that has its share gives up its own least recently used name. Only when many clients have filled the
/// table between them does one lose a name to another: a stale name, else one of the client that has the most.
class NameTable {
 public:
  static constexpr std::size_t max_names = 32768;
  static constexpr Duration stale_after = std::chrono::hours(1);

  struct Meaning {
    Host name;
    IpAddress client;  // Who asked.
  };

  /// `range` is IPv4, and a /24 or wider.
  NameTable(const Cidr& range, const Clock& clock);

  bool is_synthetic(const IpAddress& address) const { return range_.contains(address); }
  std::size_t capacity() const { return capacity_; }
  std::size_t share() const { return capacity_ / 4; }

  // Both count as a use of the entry.
  IpAddress address_for(const IpAddress& client, const Host& name);
  std::optional<Meaning> meaning_of(const IpAddress& address);

 private:
  using Order = std::list<std::uint32_t>;  // Addresses, the least recently used first.

  struct Entry {
    Meaning meaning;
    Instant used;
    Order::iterator among_all;
    Order::iterator among_own;
  };
  struct Holder {
    std::map<std::string_view, std::uint32_t> by_name;  // Keys point into entries_. A tree, as clients choose them.
    Order order;
  };

  void touch(Entry& entry);
  void make_room_for(const IpAddress& client);
  void evict(std::uint32_t address);
  std::uint32_t take_address();

  const Cidr range_;
  const Clock& clock_;
  const std::uint32_t end_;
  const std::size_t capacity_;

  std::mutex mutex_;  // Guards the rest.
  std::uint32_t next_unused_;
  std::deque<std::uint32_t> released_;  // Oldest first. At most the 2^20 addresses that are ever used.
  std::unordered_map<std::uint32_t, Entry> entries_;
  Order order_;
  std::map<IpAddress, Holder> holders_;
  std::set<std::pair<std::size_t, IpAddress>> by_count_;
};

}  // namespace penstock::dns
