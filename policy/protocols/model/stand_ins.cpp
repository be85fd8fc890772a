#include "policy/protocols/model/stand_ins.hpp"

#include <algorithm>
#include <utility>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"

namespace penstock::protocols {
namespace {

constexpr std::size_t entry_overhead = 192;
constexpr std::size_t client_overhead = 1024;

}  // namespace

std::string StandIns::stand_in_for(std::string_view value) {
  std::string name =
      (std::string(opening) + upper_case(short_digest(std::string(key_.reveal()).append(value)))).substr(0, size);
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = entries_.try_emplace(name, Entry{Secret(value), {}});
  if (!is_new) {
    order_.splice(order_.end(), order_, entry->second.place);
    return name;
  }
  entry->second.place = order_.insert(order_.end(), entry->first);
  for (bytes_ += value.size() + entry_overhead; bytes_ > max_bytes; order_.pop_front()) {
    const auto oldest = entries_.find(order_.front());
    bytes_ -= oldest->second.value.size() + entry_overhead;
    entries_.erase(oldest);
  }
  return name;
}

std::optional<std::string> StandIns::restored(std::string_view text) {
  std::string out;
  std::size_t copied = 0;
  for (std::size_t at = text.find(opening); at != std::string_view::npos; at = text.find(opening, at + 1)) {
    const std::scoped_lock lock(mutex_);
    const auto entry = entries_.find(text.substr(at, size));
    if (entry == entries_.end()) continue;
    const Secret& value = entry->second.value;
    out.append(text.substr(copied, at - copied)).append(value.reveal());
    copied = at + size;
    if (std::ranges::count(returned_, value.reveal(), &Secret::reveal) == 0) returned_.push_back(value);
    if (returned_.size() > max_returned) returned_.pop_front();
  }
  if (copied == 0) return std::nullopt;
  return out.append(text.substr(copied));
}

std::vector<Secret> StandIns::returned() const {
  const std::scoped_lock lock(mutex_);
  return {returned_.begin(), returned_.end()};
}

std::size_t StandIns::bytes() const {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

std::size_t StandIns::size_of_open_end(std::string_view text) {
  const std::size_t start = text.rfind(opening.front());
  if (start == std::string_view::npos || text.size() - start >= size) return 0;
  const std::string_view end = text.substr(start);
  const bool is_open = opening.starts_with(end.substr(0, opening.size())) &&
                       end.find_first_not_of("0123456789ABCDEF", opening.size()) == std::string_view::npos;
  return is_open ? end.size() : 0;
}

std::shared_ptr<StandIns> StandInDirectory::of(const std::string& client) {
  const std::scoped_lock lock(mutex_);
  if (!key_) key_ = make_key_();
  if (const auto known = by_name_.find(client); known != by_name_.end()) {
    clients_.splice(clients_.end(), clients_, known->second);
  } else {
    clients_.push_back({client, std::make_shared<StandIns>(*key_), 0});
    by_name_.emplace(clients_.back().name, std::prev(clients_.end()));
  }
  Client& latest = clients_.back();
  bytes_ -= std::exchange(latest.bytes, latest.stand_ins->bytes() + client_overhead);
  for (bytes_ += latest.bytes; bytes_ > max_bytes; clients_.pop_front()) {
    bytes_ -= clients_.front().bytes;
    by_name_.erase(clients_.front().name);
  }
  return latest.stand_ins;
}

}  // namespace penstock::protocols
