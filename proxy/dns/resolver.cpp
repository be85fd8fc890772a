#include "proxy/dns/resolver.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "proxy/net/loop.hpp"

namespace penstock::net {
namespace {

constexpr std::size_t max_names = 4096;
constexpr Duration max_time_to_live = std::chrono::hours(1);

}  // namespace

void Resolver::forget_answers() {
  std::erase_if(lookups_, [](const auto& entry) { return entry.second->answer.has_value(); });
  std::erase_if(places_, [](const auto& entry) { return entry.second.use_count() == 1; });
  new_names_ = 0;
}

std::shared_ptr<Resolver::Lookup> Resolver::find_or_start(const std::string& name, std::string_view tool,
                                                          DnsClient& dns) {
  const std::string key = &dns == dns_.get() ? name : name + " with search";
  const auto known = lookups_.find(key);
  if (known != lookups_.end() && Loop::current().now() < known->second->expires) return known->second;
  if (new_names_ >= max_names) forget_answers();
  std::shared_ptr<void>& place = places_[std::string(tool)];
  if (!place) place = std::make_shared<char>();
  if (std::cmp_greater(place.use_count(), max_under_way)) return nullptr;

  auto lookup = std::make_shared<Lookup>();
  lookup->place = place;
  if (lookups_.insert_or_assign(key, lookup).second) ++new_names_;
  dns.look_up(name, [lookup](Result<DnsAnswer> answer) {
    lookup->expires = Loop::current().now() + (answer ? std::min(answer->time_to_live, max_time_to_live) : Duration());
    lookup->answer = std::move(answer);
    lookup->place.reset();
    lookup->answered.notify();
  });
  return lookup;
}

Task<Result<std::vector<IpAddress>>> Resolver::resolve(const Host& host, std::string_view tool, Search search) {
  if (host.address()) co_return std::vector<IpAddress>(1, *host.address());
  const bool searches = search == Search::if_one_label && host.text().find('.') == std::string::npos;
  if (searches && !searching_) {
    Result<std::unique_ptr<DnsClient>> made = dns_->with_search();
    if (!made) co_return Error{Reason::dns_failed, made.error().message};
    searching_ = std::move(*made);
  }
  const std::shared_ptr<Lookup> lookup = find_or_start(host.text(), tool, searches ? *searching_ : *dns_);
  if (!lookup) co_return Error{Reason::overloaded, "too many of this tool's name lookups are under way"};
  while (!lookup->answer) co_await lookup->answered.wait();
  const Result<DnsAnswer>& answer = *lookup->answer;
  if (!answer) {
    co_return Error{Reason::dns_failed, fmt::format("cannot look up {}: {}", host.text(), answer.error().message)};
  }
  co_return answer->addresses;
}

}  // namespace penstock::net
