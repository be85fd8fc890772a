#include "proxy/upstream/connector.hpp"

#include <fmt/format.h>

#include "proxy/net/loop.hpp"
#include "proxy/tls/client_identity.hpp"
#include "proxy/upstream/dialer.hpp"
#include "proxy/upstream/race.hpp"

namespace penstock::upstream {
namespace {

Error too_slow(Reason reason, std::string_view step, const Authority& authority) {
  return {reason, fmt::format("{} {} took longer than upstream.timeouts.connect", step, authority.to_string())};
}

/// Why a handshake failed, with the fix if the peer's certificate leads to no trusted CA.
std::string handshake_failure(const net::Stream& stream) {
  const std::string why = stream.failure();
  const auto mentions = [&](std::string_view words) { return why.find(words) != std::string::npos; };
  const bool is_untrusted = mentions("issuer certificate") || mentions("self-signed") || mentions("first certificate");
  return why + (is_untrusted ? "; to trust a private CA, name its file in the policy's upstream.ca_file" : "");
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
  const Result<std::vector<IpAddress>> addresses =
      co_await resolver_.resolve(parent_->settings.authority.host, {}, net::Search::if_one_label);
  if (!addresses) co_return unreachable(addresses.error());
  Result<std::vector<CheckedEndpoint>> endpoints = check_.check_service(*addresses, parent_->settings.authority.port);
  if (!endpoints) co_return unreachable(endpoints.error());
  Result<Connection> connection = co_await connect_directly(std::move(*endpoints));
  if (!connection) co_return unreachable(connection.error());
  net::Stream& stream = *connection->stream;
  if (parent_->settings.tls) {
    const bool secured = co_await stream.start_tls(tls_.new_session(parent_->settings.authority.host));
    if (!secured) co_return parent_->failure("cannot be reached with TLS: " + handshake_failure(stream));
    stream.enter_tunnel();
  }

  Authority destination = way.authority;
  if (endpoint) {
    connection->address = endpoint->get().address;
    destination.host = Host(connection->address);
  }
  if (Status opened = co_await parent_->open_tunnel(stream, destination); !opened) co_return opened.error();
  co_return std::move(connection);
}

bool Connector::goes_through_parent(const Way& way) const {
  return parent_ != nullptr && !way.only_loopback && parent_->settings.carries(way.authority.host);
}

net::Task<Result<std::vector<CheckedEndpoint>>> Connector::endpoints_of(const Way& way, net::Deadline& deadline) {
  const Host& host = way.authority.host;
  const Target* target = way.target;
  if (goes_through_parent(way) && parent_->settings.resolves(host)) co_return std::vector<CheckedEndpoint>();
  if (target != nullptr && !target->addresses.empty()) co_return check_.check_each(*target, target->addresses);

  // Under a wildcard, a short name would be a way around a deny rule for the full one.
  const bool is_named = target == nullptr || !target->rule.host.is_wildcard();
  const std::string_view tool = target != nullptr ? target->requester.tool.name : std::string_view();
  const net::Search search = is_named ? net::Search::if_one_label : net::Search::never;
  const auto addresses = co_await net::before(deadline, resolver_.resolve(host, tool, search));
  if (!addresses) co_return too_slow(Reason::dns_failed, "looking up", way.authority);
  if (!*addresses) co_return addresses->error();
  if (target != nullptr) co_return check_.check_each(*target, **addresses);
  co_return check_.check_service(**addresses, way.authority.port, way.only_loopback);
}

net::Task<Result<std::vector<IpAddress>>> Connector::look_up(const Target& target) {
  net::Deadline deadline(timeout_);
  const Way way{target.authority, target.tls, target.only_http_1, &target};
  const Result<std::vector<CheckedEndpoint>> endpoints = co_await endpoints_of(way, deadline);
  if (!endpoints) co_return endpoints.error();
  std::vector<IpAddress> addresses;
  for (const CheckedEndpoint& endpoint : *endpoints) addresses.push_back(endpoint.get().address);
  co_return addresses;
}

net::Task<Result<Connection>> Connector::reach(const Way& way, net::Deadline& deadline) {
  Result<std::vector<CheckedEndpoint>> checked = co_await endpoints_of(way, deadline);
  if (!checked) co_return checked.error();
  std::vector<CheckedEndpoint>& endpoints = *checked;
  const bool through_parent = goes_through_parent(way);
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

net::Task<Status> Connector::secure(net::Stream& stream, const Target& target) {
  net::Deadline deadline(timeout_);
  const Way way{target.authority, true, false, &target};
  co_return co_await start_tls(stream, way, net::Offer::nothing, deadline);
}

net::Task<Status> Connector::start_tls(net::Stream& stream, const Way& way, net::Offer offer, net::Deadline& deadline) {
  const auto failed = [&](std::string_view why) {
    return Error{Reason::upstream_tls_failed, fmt::format("TLS with {} failed: {}", way.authority.to_string(), why)};
  };
  net::Ssl ssl = tls_.new_session(way.authority.host, offer);
  if (ssl && way.target != nullptr && way.target->identity && !way.target->identity->install(ssl.get())) {
    co_return failed("the client certificate cannot be used: " + net::take_tls_error());
  }
  // A resumed session stands for the one before it, so it never crosses tools or carries a client certificate. A
  // protocol that is not HTTP may bind its login to the server's certificate.
  if (ssl && way.target != nullptr && !way.target->identity && offer != net::Offer::nothing) {
    const std::string key = way.authority.to_string() + ' ' + way.target->requester.tool.name;
    sessions_.attach(ssl.get(), key, net::Loop::current().now());
  }
  const auto secured = co_await net::before(deadline, stream.start_tls(std::move(ssl)));
  if (!secured) co_return too_slow(Reason::upstream_timeout, "the TLS handshake with", way.authority);
  co_return *secured ? Status() : failed(handshake_failure(stream));
}

net::Task<Result<Connection>> Connector::open(Way way) {
  net::Deadline deadline(timeout_);
  Result<Connection> reached = co_await reach(way, deadline);
  if (reached && way.tls) {
    const net::Offer offer = way.only_http_1 ? net::Offer::http_1 : net::Offer::http_1_and_2;
    if (Status secured = co_await start_tls(*reached->stream, way, offer, deadline); !secured)
      co_return secured.error();
  }
  co_return std::move(reached);
}

}  // namespace penstock::upstream
