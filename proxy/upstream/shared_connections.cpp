#include "proxy/upstream/shared_connections.hpp"

#include "proxy/net/loop.hpp"
#include "proxy/upstream/idle_connections.hpp"

namespace penstock::upstream {
namespace {

constexpr Duration longest_wait_for_settings = std::chrono::seconds(2);

}  // namespace

/// Counts one attempt to connect, however it ends.
class Origin::Opening {
 public:
  explicit Opening(Origin& origin) : origin_(origin) { ++origin_.opening_; }
  Opening(const Opening&) = delete;
  ~Opening() {
    --origin_.opening_;
    origin_.waiting_ = 0;
    origin_.last_failure_ = std::move(failure);
    origin_.opened_.notify();
  }

  std::optional<Error> failure;

 private:
  Origin& origin_;
};

std::optional<SharedConnection> Origin::find(const Target& target, const AddressCheck& check) const {
  for (const SharedConnection& each : connections_) {
    if (each.connection->has_room() && check.check(target, each.address)) return each;
  }
  return std::nullopt;
}

net::Task<Result<bool>> Origin::await_room() {
  for (const SharedConnection& each : connections_) {
    const auto connection = each.connection;
    if (connection->is_spent()) continue;
    if (const auto limit = connection->stream_limit()) {
      stream_limit_ = *limit;
      continue;
    }
    net::Task<> known = connection->limits_known();
    net::Task<> timeout = net::sleep_for(longest_wait_for_settings);
    co_await net::first_of(known, timeout);
    co_return known.done();
  }
  if (chose_http_1_ || waiting_ + opening_ >= opening_ * stream_limit_) co_return false;
  ++waiting_;
  co_await opened_.wait();
  if (last_failure_) co_return *last_failure_;
  co_return true;
}

net::Task<Result<Connection>> Origin::open(Connector& connector, const Target& target) {
  Opening opening(*this);
  sweep(Instant::min());
  Target asked = target;
  asked.only_http_1 = wants_http_1_;
  Result<Connection> fresh = co_await connector.connect(asked);
  last_opened_ = net::Loop::current().now();
  if (!fresh) {
    // A refused address is the fault of this request's rule, which the others may not have.
    if (status_of(fresh.error().reason) >= 500) opening.failure = fresh.error();
    co_return fresh.error();
  }
  chose_http_1_ = target.tls ? !fresh->stream->chose_http_2() : asked.only_http_1;
  if (!chose_http_1_) {
    connections_.push_back({http::h2::UpstreamConnection::start(std::move(fresh->stream)), fresh->address});
  }
  co_return std::move(fresh);
}

void Origin::sweep(Instant oldest) {
  std::erase_if(connections_, [this, oldest](const SharedConnection& each) {
    wants_http_1_ = wants_http_1_ || each.connection->wants_http_1();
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
