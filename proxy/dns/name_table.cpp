#include "proxy/dns/name_table.hpp"

#include <algorithm>
#include <array>

namespace penstock::dns {
namespace {

constexpr int max_host_bits = 20;
// The network's own address, and the one after it, which an interface may have.
constexpr std::uint32_t reserved_at_start = 2;

std::uint32_t number_of(const IpAddress& address) {
  std::uint32_t number = 0;
  for (const std::uint8_t byte : address.bytes()) number = (number << 8U) | byte;
  return number;
}

IpAddress address_of(std::uint32_t number) {
  const auto byte = [number](unsigned shift) { return static_cast<std::uint8_t>(number >> shift); };
  return IpAddress::from_v4(std::array{byte(24), byte(16), byte(8), byte(0)});
}

std::uint32_t size_of(const Cidr& range) {
  return 1U << static_cast<unsigned>(std::min(32 - range.prefix_length(), max_host_bits));
}

}  // namespace

// At most half of the range is in use, so that a released address always rests before it means something else.
NameTable::NameTable(const Cidr& range, const Clock& clock)
    : range_(range),
      clock_(clock),
      end_(number_of(range.network()) + size_of(range) - 1),
      capacity_(std::min<std::size_t>(max_names, size_of(range) / 2)),
      next_unused_(number_of(range.network()) + reserved_at_start) {}

IpAddress NameTable::address_for(const IpAddress& client, const Host& name) {
  const std::lock_guard lock(mutex_);
  if (const auto holder = holders_.find(client); holder != holders_.end()) {
    if (const auto known = holder->second.by_name.find(name.text()); known != holder->second.by_name.end()) {
      touch(entries_.at(known->second));
      return address_of(known->second);
    }
  }
  make_room_for(client);
  const std::uint32_t address = take_address();
  Holder& holder = holders_[client];
  by_count_.erase({holder.order.size(), client});
  Entry entry{{name, client},
              clock_.now(),
              order_.insert(order_.end(), address),
              holder.order.insert(holder.order.end(), address)};
  holder.by_name.emplace(entries_.emplace(address, std::move(entry)).first->second.meaning.name.text(), address);
  by_count_.emplace(holder.order.size(), client);
  return address_of(address);
}

std::optional<NameTable::Meaning> NameTable::meaning_of(const IpAddress& address) {
  if (!is_synthetic(address)) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(number_of(address));
  if (found == entries_.end()) return std::nullopt;
  touch(found->second);
  return found->second.meaning;
}

void NameTable::touch(Entry& entry) {
  entry.used = clock_.now();
  order_.splice(order_.end(), order_, entry.among_all);
  Order& own = holders_.at(entry.meaning.client).order;
  own.splice(own.end(), own, entry.among_own);
}

void NameTable::make_room_for(const IpAddress& client) {
  const auto own = holders_.find(client);
  const std::size_t held = own == holders_.end() ? 0 : own->second.order.size();
  if (held >= share()) return evict(own->second.order.front());
  if (entries_.size() < capacity_) return;
  if (clock_.now() - entries_.at(order_.front()).used >= stale_after) return evict(order_.front());
  const auto [most, richest] = *by_count_.rbegin();
  evict(holders_.at(held == most ? client : richest).order.front());
}

void NameTable::evict(std::uint32_t address) {
  const Entry& entry = entries_.at(address);
  const IpAddress& client = entry.meaning.client;
  Holder& holder = holders_.at(client);
  by_count_.erase({holder.order.size(), client});
  holder.by_name.erase(entry.meaning.name.text());
  holder.order.erase(entry.among_own);
  if (holder.order.empty()) {
    holders_.erase(client);
  } else {
    by_count_.emplace(holder.order.size(), client);
  }
  order_.erase(entry.among_all);
  entries_.erase(address);
  released_.push_back(address);
}

std::uint32_t NameTable::take_address() {
  if (next_unused_ < end_) return next_unused_++;
  const std::uint32_t address = released_.front();
  released_.pop_front();
  return address;
}

}  // namespace penstock::dns
