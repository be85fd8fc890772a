#include "proxy/upstream/connector.hpp"

#include <fmt/core.h>

#include "proxy/upstream/dialer.hpp"

namespace penstock::upstream {
namespace {

Error too_slow(Reason reason, std::string_view step, const Target& target) {
  return {reason, fmt::format("{} {} took longer than upstream.timeouts.connect", step, target.authority.to_string())};
}

}  // namespace

net::Task<Result<Connection>> Connector::connect(const Target& target) {
  const Host& host = target.authority.host;
  net::Deadline deadline(timeout_);
  const auto addresses = co_await net::before(deadline, resolver_.resolve(host));
  if (!addresses) co_return too_slow(Reason::dns_failed, "looking up", target);
  if (!*addresses) co_return addresses->error();

  Result<std::vector<CheckedEndpoint>> endpoints = check_.check_each(target, **addresses);
  if (!endpoints) co_return endpoints.error();

  auto dialled = co_await net::before(deadline, dial(std::move(*endpoints)));
  if (!dialled) co_return too_slow(Reason::upstream_timeout, "connecting to", target);
  if (!*dialled) co_return dialled->error();

  Connection connection{std::make_unique<net::Stream>(std::move((*dialled)->socket), net::Peer::upstream),
                        (*dialled)->address};
  if (target.tls) {
    net::Ssl ssl = tls_.new_session(host, target.only_http_1 ? net::Offer::http_1 : net::Offer::http_1_and_2);
    const auto secured = co_await net::before(deadline, connection.stream->start_tls(std::move(ssl)));
    if (!secured) co_return too_slow(Reason::upstream_timeout, "the TLS handshake with", target);
    if (!*secured) {
      co_return Error{Reason::upstream_tls_failed, fmt::format("TLS with {} failed: {}", target.authority.to_string(),
                                                               connection.stream->failure())};
    }
  }
  co_return std::move(connection);
}

}  // namespace penstock::upstream
