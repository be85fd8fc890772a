#include "proxy/upstream/connector.hpp"

#include <fmt/format.h>

#include "proxy/upstream/dialer.hpp"
#include "proxy/upstream/race.hpp"

namespace penstock::upstream {
namespace {

Error too_slow(Reason reason, std::string_view step, const Authority& authority) {
  return {reason, fmt::format("{} {} took longer than upstream.timeouts.connect", step, authority.to_string())};
}

net::Task<Result<Connection>> connect_directly(std::vector<CheckedEndpoint> endpoints) {
  Result<Dialled> dialled = co_await dial(std::move(endpoints));
  if (!dialled) co_return dialled.error();
  co_return Connection{std::make_unique<net::Stream>(std::move(dialled->socket), net::Peer::upstream),
                       dialled->address};
}

}  // namespace

Result<Connector> Connector::create(const policy::Upstream& settings, const AddressCheck& check,
                                    const net::UpstreamTls& tls, const Parent* parent) {
  Result<std::unique_ptr<net::DnsClient>> dns = net::DnsClient::create(settings.resolvers);
  if (!dns) return dns.error();
  return Connector(net::Resolver(std::move(*dns)), check, tls, settings.timeouts.connect, parent);
}

net::Task<Result<Connection>> Connector::ask_parent(const Way& way, std::optional<CheckedEndpoint> endpoint) {
  const auto unreachable = [&](const Error& error) { return parent_->failure("cannot be reached: " + error.message); };
  const Result<std::vector<IpAddress>> addresses = co_await resolver_.resolve(parent_->settings.authority.host);
  if (!addresses) co_return unreachable(addresses.error());
  Result<std::vector<CheckedEndpoint>> endpoints = check_.check_service(*addresses, parent_->settings.authority.port);
  if (!endpoints) co_return unreachable(endpoints.error());
  Result<Connection> connection = co_await connect_directly(std::move(*endpoints));
  if (!connection) co_return unreachable(connection.error());

  Authority destination = way.authority;
  if (endpoint) {
    connection->address = endpoint->get().address;
    destination.host = Host(connection->address);
  }
  if (Status opened = co_await parent_->open_tunnel(*connection->stream, destination); !opened)
    co_return opened.error();
  co_return std::move(connection);
}

net::Task<Result<Connection>> Connector::reach(const Way& way, net::Deadline& deadline) {
  const Host& host = way.authority.host;
  const bool through_parent = parent_ != nullptr && !way.only_loopback && parent_->settings.carries(host);
  std::vector<CheckedEndpoint> endpoints;
  if (!through_parent || !parent_->settings.resolves(host)) {
    const std::string_view tool = way.target != nullptr ? way.target->tool.name : std::string_view();
    const auto addresses = co_await net::before(deadline, resolver_.resolve(host, tool));
    if (!addresses) co_return too_slow(Reason::dns_failed, "looking up", way.authority);
    if (!*addresses) co_return addresses->error();
    Result<std::vector<CheckedEndpoint>> checked =
        way.target != nullptr ? check_.check_each(*way.target, **addresses)
                              : check_.check_service(**addresses, way.authority.port, way.only_loopback);
    if (!checked) co_return checked.error();
    endpoints = std::move(*checked);
  }

  const auto ask = [&](CheckedEndpoint endpoint) { return ask_parent(way, endpoint); };
  const auto start = [&] {
    if (!through_parent) return connect_directly(std::move(endpoints));
    if (endpoints.empty()) return ask_parent(way, std::nullopt);
    alternate_families(endpoints);
    return race<Connection>(endpoints, ask);
  };
  auto connection = co_await net::before(deadline, start());
  if (connection) co_return std::move(*connection);
  const std::string_view step = through_parent ? "connecting through the parent proxy to" : "connecting to";
  co_return too_slow(Reason::upstream_timeout, step, way.authority);
}

net::Task<Result<Connection>> Connector::connect(const Target& target) {
  return open({target.authority, target.tls, target.only_http_1, &target});
}

net::Task<Result<Connection>> Connector::connect_to_service(const Authority& authority, bool tls, bool only_loopback) {
  return open({authority, tls, true, nullptr, only_loopback});
}

net::Task<Result<Connection>> Connector::open(Way way) {
  const Host& host = way.authority.host;
  net::Deadline deadline(timeout_);
  Result<Connection> reached = co_await reach(way, deadline);
  if (!reached) co_return reached.error();
  Connection& connection = *reached;
  if (way.tls) {
    net::Ssl ssl = tls_.new_session(host, way.only_http_1 ? net::Offer::http_1 : net::Offer::http_1_and_2);
    const auto secured = co_await net::before(deadline, connection.stream->start_tls(std::move(ssl)));
    if (!secured) co_return too_slow(Reason::upstream_timeout, "the TLS handshake with", way.authority);
    if (!*secured) {
      co_return Error{Reason::upstream_tls_failed,
                      fmt::format("TLS with {} failed: {}", way.authority.to_string(), connection.stream->failure())};
    }
  }
  co_return std::move(connection);
}

}  // namespace penstock::upstream
