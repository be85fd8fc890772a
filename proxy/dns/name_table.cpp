#include "proxy/dns/name_table.hpp"

#include <algorithm>
#include <array>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"

namespace penstock::dns {
namespace {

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

std::uint32_t size_of(const Cidr& range) { return 1U << static_cast<unsigned>(32 - range.prefix_length()); }

}  // namespace

NameTable::NameTable(const Cidr& range, const Clock& clock)
    : range_(range), clock_(clock), capacity_(std::min<std::size_t>(max_names, size_of(range) / 2)) {}

std::uint32_t NameTable::candidate(const Host& name, unsigned attempt) const {
  const std::uint64_t hash = parse_unsigned(short_digest(name.text() + ' ' + std::to_string(attempt)), 16).value_or(0);
  const std::uint32_t usable = size_of(range_) - reserved_at_start - 1;
  return number_of(range_.network()) + reserved_at_start + static_cast<std::uint32_t>(hash % usable);
}

void NameTable::pin(const std::vector<Host>& names) {
  const std::lock_guard lock(mutex_);
  pinned_.clear();
  pinned_by_name_.clear();
  std::map<std::string_view, const Host*> unplaced;
  for (const Host& name : names) unplaced.emplace(name.text(), &name);
  // Names that meet all move on, so that neither takes the address that the other had under an earlier policy.
  for (unsigned attempt = 0; !unplaced.empty() && pinned_.size() < capacity_; ++attempt) {
    std::multimap<std::uint32_t, const Host*> wanted;
    for (const auto& [text, name] : unplaced) wanted.emplace(candidate(*name, attempt), name);
    for (const auto& [address, name] : wanted) {
      if (pinned_.size() == capacity_ || !pinned_.try_emplace(address).second || wanted.count(address) > 1) continue;
      pinned_[address] = *name;
      pinned_by_name_.emplace(name->text(), address);
      unplaced.erase(name->text());
    }
  }
  for (const Key& key : Order(order_)) {
    if (pinned_.contains(key.first)) evict(key);
  }
}

IpAddress NameTable::address_for(const IpAddress& client, const Host& name) {
  const std::lock_guard lock(mutex_);
  if (const auto pinned = pinned_by_name_.find(name.text()); pinned != pinned_by_name_.end()) {
    return address_of(pinned->second);
  }
  if (const auto holder = holders_.find(client); holder != holders_.end()) {
    if (const auto known = holder->second.by_name.find(name.text()); known != holder->second.by_name.end()) {
      touch(entries_.at({known->second, client}));
      return address_of(known->second);
    }
  }
  // Chosen first, so that it is never the address that is about to be given up. Over a third of the range is free.
  Key key{candidate(name, 0), client};
  for (unsigned attempt = 1; pinned_.contains(key.first) || entries_.contains(key); ++attempt) {
    key.first = candidate(name, attempt);
  }
  insert(key, name);
  return address_of(key.first);
}

std::vector<NameTable::Answer> NameTable::answers() {
  const std::lock_guard lock(mutex_);
  std::vector<Answer> all;
  all.reserve(order_.size());
  for (const Key& key : order_) all.push_back({key.second, entries_.at(key).name, address_of(key.first)});
  return all;
}

void NameTable::adopt(const Answer& answer) {
  if (!is_synthetic(answer.address)) return;
  const Key key{number_of(answer.address), answer.client};
  const std::lock_guard lock(mutex_);
  const auto holder = holders_.find(answer.client);
  if (holder != holders_.end() && holder->second.by_name.contains(answer.name.text())) return;
  if (!pinned_.contains(key.first) && !entries_.contains(key)) insert(key, answer.name);
}

void NameTable::insert(const Key& key, const Host& name) {
  const IpAddress& client = key.second;
  make_room_for(client);
  Holder& holder = holders_[client];
  by_count_.erase({holder.order.size(), client});
  Entry entry{name, clock_.now(), order_.insert(order_.end(), key), holder.order.insert(holder.order.end(), key)};
  holder.by_name.emplace(entries_.emplace(key, std::move(entry)).first->second.name.text(), key.first);
  by_count_.emplace(holder.order.size(), client);
}

std::optional<Host> NameTable::meaning_of(const IpAddress& address, const IpAddress& client,
                                          const std::function<bool(const IpAddress&)>& may_be_client) {
  if (!is_synthetic(address)) return std::nullopt;
  const std::uint32_t number = number_of(address);
  const std::lock_guard lock(mutex_);
  if (const auto pinned = pinned_.find(number); pinned != pinned_.end()) return pinned->second;
  auto found = entries_.find({number, client});
  if (found == entries_.end()) {
    auto each = entries_.lower_bound({number, client});
    while (each != entries_.begin() && std::prev(each)->first.first == number) --each;
    for (; each != entries_.end() && each->first.first == number; ++each) {
      if (!may_be_client(each->first.second)) continue;
      if (found != entries_.end() && found->second.name.text() != each->second.name.text()) return std::nullopt;
      found = each;
    }
  }
  if (found == entries_.end()) return std::nullopt;
  touch(found->second);
  return found->second.name;
}

void NameTable::touch(Entry& entry) {
  entry.used = clock_.now();
  order_.splice(order_.end(), order_, entry.among_all);
  Order& own = holders_.at(entry.among_all->second).order;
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

void NameTable::evict(Key key) {
  const Entry& entry = entries_.at(key);
  const IpAddress& client = key.second;
  Holder& holder = holders_.at(client);
  by_count_.erase({holder.order.size(), client});
  holder.by_name.erase(entry.name.text());
  holder.order.erase(entry.among_own);
  if (holder.order.empty()) {
    holders_.erase(client);
  } else {
    by_count_.emplace(holder.order.size(), client);
  }
  order_.erase(entry.among_all);
  entries_.erase(key);
}

}  // namespace penstock::dns
