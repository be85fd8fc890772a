#include "proxy/upstream/connector.hpp"

#include <fmt/core.h>

#include "proxy/upstream/dialer.hpp"
#include "proxy/upstream/race.hpp"

namespace penstock::upstream {
namespace {

Error too_slow(Reason reason, std::string_view step, const Target& target) {
  return {reason, fmt::format("{} {} took longer than upstream.timeouts.connect", step, target.authority.to_string())};
}

net::Task<Result<Connection>> connect_directly(std::vector<CheckedEndpoint> endpoints) {
  Result<Dialled> dialled = co_await dial(std::move(endpoints));
  if (!dialled) co_return dialled.error();
  co_return Connection{std::make_unique<net::Stream>(std::move(dialled->socket), net::Peer::upstream),
                       dialled->address};
}

}  // namespace

net::Task<Result<Connection>> Connector::ask_parent(const Target& target, std::optional<CheckedEndpoint> endpoint) {
  const auto unreachable = [&](const Error& error) { return parent_->failure("cannot be reached: " + error.message); };
  const Result<std::vector<IpAddress>> addresses = co_await resolver_.resolve(parent_->settings.authority.host);
  if (!addresses) co_return unreachable(addresses.error());
  Result<std::vector<CheckedEndpoint>> endpoints = check_.check_parent(*addresses);
  if (!endpoints) co_return unreachable(endpoints.error());
  Result<Connection> connection = co_await connect_directly(std::move(*endpoints));
  if (!connection) co_return unreachable(connection.error());

  Authority destination = target.authority;
  if (endpoint) {
    connection->address = endpoint->get().address;
    destination.host = Host(connection->address);
  }
  if (Status opened = co_await parent_->open_tunnel(*connection->stream, destination); !opened)
    co_return opened.error();
  co_return std::move(connection);
}

net::Task<Result<Connection>> Connector::reach(const Target& target, net::Deadline& deadline) {
  const Host& host = target.authority.host;
  const bool through_parent = parent_ != nullptr && parent_->settings.carries(host);
  std::vector<CheckedEndpoint> endpoints;
  if (!through_parent || !parent_->settings.resolves(host)) {
    const auto addresses = co_await net::before(deadline, resolver_.resolve(host));
    if (!addresses) co_return too_slow(Reason::dns_failed, "looking up", target);
    if (!*addresses) co_return addresses->error();
    Result<std::vector<CheckedEndpoint>> checked = check_.check_each(target, **addresses);
    if (!checked) co_return checked.error();
    endpoints = std::move(*checked);
  }

  const auto ask = [&](CheckedEndpoint endpoint) { return ask_parent(target, endpoint); };
  const auto start = [&] {
    if (!through_parent) return connect_directly(std::move(endpoints));
    if (endpoints.empty()) return ask_parent(target, std::nullopt);
    alternate_families(endpoints);
    return race<Connection>(endpoints, ask);
  };
  auto connection = co_await net::before(deadline, start());
  if (connection) co_return std::move(*connection);
  const std::string_view step = through_parent ? "connecting through the parent proxy to" : "connecting to";
  co_return too_slow(Reason::upstream_timeout, step, target);
}

net::Task<Result<Connection>> Connector::connect(const Target& target) {
  const Host& host = target.authority.host;
  net::Deadline deadline(timeout_);
  Result<Connection> reached = co_await reach(target, deadline);
  if (!reached) co_return reached.error();
  Connection& connection = *reached;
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
