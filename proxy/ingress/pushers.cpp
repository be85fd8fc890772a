#include "proxy/ingress/pushers.hpp"

#include <array>
#include <atomic>

#include "proxy/net/loop.hpp"

namespace penstock::ingress {
namespace {

// Hooks and packing come between a push's first request and its second.
constexpr Duration time_to_push = std::chrono::minutes(30);

std::atomic<Instant>& end_of_push(const pipeline::Arrival& arrival) {
  static std::array<std::atomic<Instant>, 4096> ends;
  std::string key = arrival.client.endpoint.address.to_string();
  if (arrival.route && arrival.route->server_name) key += arrival.route->server_name->text();
  return ends[std::hash<std::string>()(key) % ends.size()];
}

}  // namespace

void note_push(const pipeline::Arrival& arrival) { end_of_push(arrival) = net::Loop::current().now() + time_to_push; }

bool may_be_pushing(const pipeline::Arrival& arrival) {
  return net::Loop::current().now() < end_of_push(arrival).load();
}

}  // namespace penstock::ingress
