#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "policy/base/clock.hpp"
#include "policy/base/host.hpp"

namespace penstock::dns {

/// Which name each synthetic address stands for. An address is derived from its name, so it is the same after a restart
/// and on every replica. Each client has entries of its own, so what one asks changes nothing for another. Safe on any
/// thread. The clock must outlive it.
///
/// A client that has its share gives up its own least recently used name. Only when many clients have filled the
/// table between them does one lose a name to another: a stale name, else one of the client that has the most.
class NameTable {
 public:
  static constexpr std::size_t max_names = 32768;
  static constexpr Duration stale_after = std::chrono::hours(1);

  /// `range` is IPv4, and a /24 or wider.
  NameTable(const Cidr& range, const Clock& clock);

  bool is_synthetic(const IpAddress& address) const { return range_.contains(address); }
  std::size_t capacity() const { return capacity_; }
  std::size_t share() const { return capacity_ / 4; }

  /// Gives each of these names an address that means nothing else, whether or not anyone has asked. They are the names
  /// of connections that do not repeat the name, so that a mistake would go unnoticed.
  void pin(const std::vector<Host>& names);

  // Both count as a use of the entry.
  IpAddress address_for(const IpAddress& client, const Host& name);
  /// A pinned name, else the client's own, else the one that it has for the askers that `may_be_client`.
  std::optional<Host> meaning_of(const IpAddress& address, const IpAddress& client,
                                 const std::function<bool(const IpAddress&)>& may_be_client);

  struct Answer {
    IpAddress client;
    Host name;
    IpAddress address;
  };
  /// What clients have been told, but for pinned names. The least recently used first.
  std::vector<Answer> answers();
  /// Keeps what another process has told a client, unless the address or the name has a meaning here already.
  void adopt(const Answer& answer);

 private:
  using Key = std::pair<std::uint32_t, IpAddress>;  // An address, and who asked.
  using Order = std::list<Key>;                     // The least recently used first.

  struct Entry {
    Host name;
    Instant used;
    Order::iterator among_all;
    Order::iterator among_own;
  };
  struct Holder {
    std::map<std::string_view, std::uint32_t> by_name;  // Keys point into entries_. A tree, as clients choose them.
    Order order;
  };

  std::uint32_t candidate(const Host& name, unsigned attempt) const;
  void insert(const Key& key, const Host& name);
  void touch(Entry& entry);
  void make_room_for(const IpAddress& client);
  void evict(Key key);

  const Cidr range_;
  const Clock& clock_;
  const std::size_t capacity_;

  std::mutex mutex_;                                               // Guards the rest.
  std::unordered_map<std::uint32_t, std::optional<Host>> pinned_;  // Unset where two names would meet.
  std::map<std::string, std::uint32_t, std::less<>> pinned_by_name_;
  std::map<Key, Entry> entries_;
  Order order_;
  std::map<IpAddress, Holder> holders_;
  std::set<std::pair<std::size_t, IpAddress>> by_count_;
};

}  // namespace penstock::dns
