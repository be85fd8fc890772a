#include "proxy/server/census.hpp"

#include <fmt/core.h>

namespace penstock::server {

std::optional<Error> Census::refusal_for(const IpAddress& client) const {
  if (const auto found = per_client_.find(client); found != per_client_.end() && found->second >= max_per_client_) {
    return Error{Reason::overloaded, fmt::format("this client has {} connections open, which is "
                                                 "server.max_connections_per_client",
                                                 max_per_client_)};
  }
  if (total_ >= max_total_) {
    return Error{Reason::overloaded,
                 fmt::format("the proxy has {} connections open, which is server.max_connections", max_total_)};
  }
  return std::nullopt;
}

std::shared_ptr<const Census::Seat> Census::enter(const IpAddress& client, const Status& served) {
  const std::lock_guard lock(mutex_);
  std::optional<Error> refusal = served ? refusal_for(client) : served.error();
  if (!refusal) {
    ++total_;
    ++per_client_[client];
  } else if (turned_away_ < max_turned_away) {
    ++turned_away_;
  } else {
    return nullptr;
  }
  auto seat = std::make_shared<Seat>(*this, client);
  seat->refusal_ = std::move(refusal);
  return seat;
}

void Census::set_limits(std::size_t max_total, std::size_t max_per_client) {
  const std::lock_guard lock(mutex_);
  max_total_ = max_total;
  max_per_client_ = max_per_client;
}

std::size_t Census::total() const {
  const std::lock_guard lock(mutex_);
  return total_;
}

Census::Seat::~Seat() {
  const std::lock_guard lock(census_.mutex_);
  if (refusal_) {
    --census_.turned_away_;
    return;
  }
  --census_.total_;
  if (--census_.per_client_[client_] == 0) census_.per_client_.erase(client_);
}

}  // namespace penstock::server
