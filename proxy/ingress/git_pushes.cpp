#include "proxy/ingress/git_pushes.hpp"

#include <array>
#include <atomic>

#include "proxy/net/loop.hpp"

namespace penstock::ingress {
namespace {

// Hooks and packing come between a push's first request and its second.
constexpr Duration time_to_push = std::chrono::minutes(30);

struct Push {
  std::atomic<std::size_t> key;
  std::atomic<Instant> end;
};

struct Place {
  Push& push;
  std::size_t key;
};

/// A client writes only to its own row, so one that names host after host spoils few others' hints.
Place place_of(const pipeline::Arrival& arrival) {
  static std::array<std::array<Push, 64>, 256> rows;
  const std::hash<std::string> hash;
  std::string text = arrival.client.endpoint.address.to_string();
  auto& row = rows[hash(text) % rows.size()];
  if (arrival.route && arrival.route->server_name) text += ' ' + arrival.route->server_name->text();
  const std::size_t key = hash(text);
  return {row[key % row.size()], key};
}

}  // namespace

void note_push(const pipeline::Arrival& arrival) {
  const Place place = place_of(arrival);
  place.push.key = place.key;
  place.push.end = net::Loop::current().now() + time_to_push;
}

bool may_be_pushing(const pipeline::Arrival& arrival) {
  const Place place = place_of(arrival);
  return place.push.key == place.key && net::Loop::current().now() < place.push.end.load();
}

}  // namespace penstock::ingress
