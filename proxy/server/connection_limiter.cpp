#include "proxy/server/connection_limiter.hpp"

#include <fmt/format.h>

namespace penstock::server {
namespace {

Error too_many(std::size_t count, std::string_view what) {
  return {Reason::overloaded, fmt::format("this client has {} {} open, the most that server.max_connections_per_client "
                                          "and the descriptor limit allow",
                                          count, what)};
}

}  // namespace

std::optional<Error> ConnectionLimiter::refusal_of_more(const Held& held) const {
  const std::size_t count = held.connections + held.streams;
  if (count < max_per_client_ + spare_streams) return std::nullopt;
  return too_many(count, "connections and HTTP/2 streams");
}

std::optional<Error> ConnectionLimiter::refusal_for(const IpAddress& client) const {
  if (const auto found = per_client_.find(client); found != per_client_.end()) {
    const Held& held = found->second;
    if (held.connections >= max_per_client_) return too_many(held.connections, "connections");
    if (std::optional<Error> refusal = refusal_of_more(held)) return refusal;
    // The last sixteenth is kept for clients that hold little.
    const std::size_t kept = max_total_ / 16;
    if (kept > 0 && per_client_.size() > 1 && total_ >= max_total_ - kept && held.connections >= kept) {
      return too_many(held.connections, "connections");
    }
  }
  if (total_ >= max_total_) {
    return Error{Reason::overloaded,
                 fmt::format("the proxy has {} connections open, which is server.max_connections", max_total_)};
  }
  return std::nullopt;
}

std::shared_ptr<const ConnectionLimiter::Slot> ConnectionLimiter::enter(const IpAddress& client, const Status& served) {
  const std::lock_guard lock(mutex_);
  std::optional<Error> refusal = served ? refusal_for(client) : served.error();
  if (!refusal) {
    ++total_;
    ++per_client_[client].connections;
  } else if (turned_away_ < max_turned_away) {
    ++turned_away_;
  } else {
    return nullptr;
  }
  auto slot = std::make_shared<Slot>(*this, client);
  slot->refusal_ = std::move(refusal);
  return slot;
}

Result<std::shared_ptr<const void>> ConnectionLimiter::enter_stream(const IpAddress& client) {
  {
    const std::lock_guard lock(mutex_);
    Held& held = per_client_[client];
    if (std::optional<Error> refusal = refusal_of_more(held)) return std::move(*refusal);
    ++held.streams;
  }
  return std::shared_ptr<const void>(this, [client](ConnectionLimiter* connections) {
    const std::lock_guard lock(connections->mutex_);
    connections->give_back(client, &Held::streams);
  });
}

void ConnectionLimiter::give_back(const IpAddress& client, std::size_t Held::* kind) {
  const auto found = per_client_.find(client);
  Held& held = found->second;
  --(held.*kind);
  if (held.connections + held.streams == 0) per_client_.erase(found);
}

void ConnectionLimiter::set_limits(std::size_t max_total, std::size_t max_per_client) {
  const std::lock_guard lock(mutex_);
  max_total_ = max_total;
  max_per_client_ = max_per_client;
}

std::size_t ConnectionLimiter::total() const {
  const std::lock_guard lock(mutex_);
  return total_;
}

ConnectionLimiter::Slot::~Slot() {
  const std::lock_guard lock(limiter_.mutex_);
  if (refusal_) {
    --limiter_.turned_away_;
    return;
  }
  --limiter_.total_;
  limiter_.give_back(client_, &Held::connections);
}

}  // namespace penstock::server
