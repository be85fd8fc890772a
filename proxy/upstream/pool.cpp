#include "proxy/upstream/pool.hpp"

#include "proxy/http/h1/upstream_side.hpp"

namespace penstock::upstream {
namespace {

class PooledExchange final : public http::h1::UpstreamExchange {
 public:
  PooledExchange(Connection connection, IdleConnections& home, std::string key)
      : UpstreamExchange(*connection.stream), connection_(std::move(connection)), home_(home), key_(std::move(key)) {}
  ~PooledExchange() override {
    if (leaves_stream_reusable()) home_.put(key_, std::move(connection_));
  }

 private:
  Connection connection_;
  IdleConnections& home_;
  std::string key_;
};

std::string key_of(const Target& target) {
  const std::string& host = target.authority.host.text();
  std::string key;
  key.reserve(host.size() + target.tool.name.size() + 8);
  key.append(host).append(1, target.tls ? '+' : ' ').append(std::to_string(target.authority.port));
  key.append(1, ' ').append(target.tool.name);
  return key;
}

}  // namespace

net::Task<Result<Lease>> Pool::lease(const Target& target, Reuse reuse) {
  std::string key = key_of(target);
  const auto lend = [&](Connection connection, bool reused) {
    const IpAddress address = connection.address;
    return Lease{std::make_unique<PooledExchange>(std::move(connection), idle_, std::move(key)), address, reused};
  };
  while (reuse != Reuse::never) {
    std::optional<Connection> idle = idle_.take(key, target, connector_.address_check());
    if (!idle) break;
    if (reuse == Reuse::freely || !idle->stream->wire().has_unread_input()) co_return lend(std::move(*idle), true);
  }
  Result<Connection> fresh = co_await connector_.connect(target);
  if (!fresh) co_return fresh.error();
  co_return lend(std::move(*fresh), false);
}

}  // namespace penstock::upstream
