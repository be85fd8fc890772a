#include "proxy/upstream/shared_connections.hpp"

#include "proxy/net/loop.hpp"
#include "proxy/upstream/idle_connections.hpp"

namespace penstock::upstream {
namespace {

constexpr Duration longest_wait_for_settings = std::chrono::seconds(2);

/// Counts one attempt to connect, however it ends.
class Opening {
 public:
  Opening(std::size_t& count, net::Signal& ended) : count_(++count), ended_(ended) {}
  Opening(const Opening&) = delete;
  ~Opening() {
    --count_;
    ended_.notify();
  }

 private:
  std::size_t& count_;
  net::Signal& ended_;
};

}  // namespace

std::optional<SharedConnection> Origin::find(const Target& target, const AddressCheck& check) const {
  for (const SharedConnection& each : connections_) {
    if (each.connection->has_room() && check.check(target, each.address)) return each;
  }
  return std::nullopt;
}

bool Origin::expects_room() const {
  return (opening_ > 0 && !chose_http_1_) || (!connections_.empty() && !newest().connection->limits_known().done());
}

net::Task<> Origin::await_room() {
  if (opening_ > 0) co_await opened_.wait();
  if (connections_.empty()) co_return;
  const auto connection = newest().connection;
  net::Task<> known = connection->limits_known();
  net::Task<> timeout = net::sleep_for(longest_wait_for_settings);
  co_await net::first_of(known, timeout);
}

net::Task<Result<Connection>> Origin::open(Connector& connector, const Target& target) {
  const Opening opening(opening_, opened_);
  Result<Connection> fresh = co_await connector.connect(target);
  last_opened_ = net::Loop::current().now();
  if (!fresh) co_return fresh.error();
  chose_http_1_ = target.tls && !fresh->stream->chose_http_2();
  if (!chose_http_1_) {
    sweep(Instant::min());
    connections_.push_back({http::h2::UpstreamConnection::start(std::move(fresh->stream)), fresh->address});
  }
  co_return std::move(fresh);
}

void Origin::sweep(Instant oldest) {
  std::erase_if(connections_, [oldest](const SharedConnection& each) {
    return each.connection->is_spent() || each.connection->idle_since().value_or(Instant::max()) <= oldest;
  });
}

const std::shared_ptr<Origin>& Origins::operator[](const std::string& key) {
  if (const auto found = origins_.find(key); found != origins_.end()) return found->second;
  if (origins_.size() >= next_early_sweep_) sweep(net::Loop::current().now());
  no_longer_empty_.notify();
  return origins_[key] = std::make_shared<Origin>();
}

void Origins::sweep(Instant oldest) {
  for (const auto& [key, origin] : origins_) origin->sweep(oldest);
  std::erase_if(origins_, [oldest](const auto& entry) {
    return entry.second.use_count() == 1 && entry.second->is_unused_since(oldest);
  });
  next_early_sweep_ = origins_.size() + capacity;
}

net::Task<> Origins::sweep_from_time_to_time() {
  for (;;) {
    if (origins_.empty()) co_await no_longer_empty_.wait();
    co_await net::sleep_for(IdleConnections::sweep_interval);
    sweep(net::Loop::current().now() - IdleConnections::max_idle);
  }
}

}  // namespace penstock::upstream
