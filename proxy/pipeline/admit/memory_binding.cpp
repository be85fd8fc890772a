#include "proxy/pipeline/admit/memory_binding.hpp"

#include <algorithm>
#include <map>

#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"

namespace penstock::pipeline {
namespace {

constexpr Duration time_for_other_workers = std::chrono::milliseconds(10);
// With one, many clients together could take memory faster than it is freed.
constexpr int rounds_in_a_turn = 8;

}  // namespace

MemoryBinding::MemoryBinding(net::MemoryBudget& budget, net::MemoryCharge& held, const IpAddress& address)
    : budget_(budget), held_(held), address_(address) {
  held_.move_to(budget_.account_of(address_.to_string()));
  net::Loop::current().enter_lane(account()->lane());
}

void MemoryBinding::assign(const policy::Tool& tool, const grants::GrantPtr& grant) {
  if (const std::uint64_t number = grant ? grant->number : 0; number != grant_ || tool.name != tool_) {
    grant_ = number;
    tool_ = tool.name;
    held_.move_to(budget_.account_of(tool_ + ' ' + (grant ? grant->id : address_.to_string())));
  }
  if (net::current_lane != account()->lane()) net::Loop::current().enter_lane(account()->lane());
}

net::Task<> MemoryBinding::shedding() {
  while (!is_shed_) co_await shed_.wait();
}

std::optional<Error> MemoryBinding::why_closed() const {
  if (!is_shed_) return std::nullopt;
  return Error{Reason::overloaded,
               "the proxy reached server.max_memory and closed this connection, since its client held the most"};
}

std::vector<MemoryBinding*> MemoryBindings::busiest_of(const net::AccountPtr& account) {
  std::multimap<std::size_t, MemoryBinding*> by_exchanges;
  for (MemoryBinding& each : connections_) {
    if (each.account() == account) by_exchanges.emplace(each.exchanges, &each);
  }
  // More than one, or a client could open them faster than they are closed.
  std::vector<MemoryBinding*> busiest((by_exchanges.size() + 15) / 16);
  std::ranges::generate(busiest, [each = by_exchanges.rbegin()]() mutable { return each++->second; });
  return busiest;
}

net::Task<> MemoryBindings::relieve(net::MemoryBudget& budget) {
  if (std::exchange(is_relieving_, true)) co_return;
  int rounds = 0;
  for (net::AccountPtr heaviest = budget.client_to_shed(); heaviest; heaviest = budget.client_to_shed()) {
    const std::vector<MemoryBinding*> busiest = busiest_of(heaviest);
    if (busiest.empty()) co_await net::sleep_for(time_for_other_workers);
    for (MemoryBinding* connection : busiest) {
      connection->unlink();
      connection->is_shed_ = true;
      connection->shed_.notify();
    }
    net::Loop& loop = net::Loop::current();
    net::Waiter pause = ++rounds % rounds_in_a_turn == 0 ? loop.yield() : loop.defer();
    co_await pause;
  }
  is_relieving_ = false;
}

}  // namespace penstock::pipeline
