#include "proxy/upstream/pool.hpp"

#include "proxy/http/h1/upstream_side.hpp"
#include "proxy/tls/client_identity.hpp"

namespace penstock::upstream {
namespace {

class PooledExchange final : public http::h1::UpstreamExchange {
 public:
  PooledExchange(Connection connection, IdleConnections& home, std::string key, std::string_view tool)
      : UpstreamExchange(*connection.stream),
        connection_(std::move(connection)),
        home_(home),
        key_(std::move(key)),
        tool_(tool) {}
  ~PooledExchange() override {
    if (leaves_stream_reusable()) home_.put(key_, tool_, std::move(connection_));
  }

 private:
  Connection connection_;
  IdleConnections& home_;
  std::string key_;
  std::string_view tool_;
};

// After this many turns behind other requests' connections, a request opens its own.
constexpr int max_waits = 64;

bool may_share(const Target& target) { return !target.only_http_1 && (target.tls || target.client_speaks_http_2); }

std::string key_of(const Target& target, std::uint64_t generation) {
  const std::string& host = target.authority.host.text();
  std::string key;
  key.reserve(host.size() + target.requester.tool.name.size() + 8);
  key.append(host).append(1, target.tls ? '+' : ' ').append(std::to_string(target.authority.port));
  key.append(1, may_share(target) ? '+' : ' ').append(target.requester.tool.name);
  if (target.identity) key.append(1, ' ').append(target.identity->digest()).append(target.rule.id);
  return generation == 0 ? key : key + ' ' + std::to_string(generation);
}

}  // namespace

std::optional<Connection> Pool::take_idle(const std::string& key, const Target& target, Reuse reuse) {
  while (reuse != Reuse::never) {
    std::optional<Connection> idle = idle_.take(key, target, connector_.address_check());
    if (!idle || reuse == Reuse::freely || !idle->stream->wire().has_unread_input()) return idle;
  }
  return std::nullopt;
}

net::Task<Result<Pool::Found>> Pool::find(const std::string& key, const Target& target, Reuse reuse) {
  const std::shared_ptr<Origin> origin = may_share(target) ? origins_[key] : nullptr;
  for (int waits = 0;; ++waits) {
    // A shared connection that has died is never found, so even a second try may use one.
    if (auto shared = origin ? origin->find(target, connector_.address_check()) : std::nullopt) {
      co_return Found{{nullptr, shared->address}, std::move(shared->connection), reuse != Reuse::never};
    }
    if (std::optional<Connection> idle = take_idle(key, target, reuse))
      co_return Found{std::move(*idle), nullptr, true};
    if (!origin || waits == max_waits) break;
    const Result<bool> waited = co_await origin->await_room();
    if (!waited) co_return waited.error();
    if (!*waited) break;
  }
  net::Task<Result<Connection>> opening = origin ? origin->open(connector_, target) : connector_.connect(target);
  Result<Connection> fresh = co_await opening;
  if (!fresh) co_return fresh.error();
  auto shared = fresh->stream ? nullptr : origin->newest().connection;
  // Even a new HTTP/2 connection may turn a request away, to ask for HTTP/1.1.
  const bool may_retry = shared && reuse != Reuse::never;
  co_return Found{std::move(*fresh), std::move(shared), may_retry};
}

net::Task<std::shared_ptr<http::h2::UpstreamConnection>> Pool::find_shared(const Target& target) {
  const std::string key = key_of(target, generation_);
  Result<Found> found = co_await find(key, target, Reuse::never);
  co_return found ? std::move(found->shared) : nullptr;
}

net::Task<Result<Lease>> Pool::lease(const Target& target, Reuse reuse) {
  std::string key = key_of(target, generation_);
  Result<Found> found = co_await find(key, target, reuse);
  if (!found) co_return found.error();
  Lease lease{nullptr, found->exclusive.address, found->reused};
  if (found->shared) {
    lease.side = found->shared->open([this, &target] { return find_shared(target); });
  } else {
    lease.side = std::make_unique<PooledExchange>(std::move(found->exclusive), idle_, std::move(key),
                                                  target.requester.tool.name);
  }
  co_return std::move(lease);
}

}  // namespace penstock::upstream
