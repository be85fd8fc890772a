#include "proxy/ingress/intercept.hpp"
#include "proxy/ingress/ways_in.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/pipeline/opening.hpp"

namespace penstock::ingress {
namespace {

/// One sandbox must not learn another's names by trying addresses. But a lookup from this machine, or over IPv6, may
/// be this client's own under another address.
bool may_be_any_client(const IpAddress& asker) { return !asker.is_v4() || net::is_local(asker); }

pipeline::Route route_of(int socket, const IpAddress& client, dns::NameTable* names) {
  const std::optional<Endpoint> redirected = net::original_destination(socket);
  // With the range routed to loopback, a connection arrives at the synthetic address itself.
  const Endpoint original = redirected ? *redirected : net::local_endpoint(socket);
  if (names != nullptr && names->is_synthetic(original.address)) {
    pipeline::Route route{.port = original.port};
    route.host = names->meaning_of(original.address, client, may_be_any_client);
    if (!route.host) route.unknown_address = original.address;
    return route;
  }
  if (!redirected) return {};
  return {.port = original.port, .original_address = original.address};
}

}  // namespace

net::Task<> serve_transparent_client(Context& context, net::Stream& stream, pipeline::Arrival& arrival) {
  pipeline::Opening opening(context.services, arrival);
  // Written here, the route would stay in the frame for as long as the connection lasts.
  const auto open = [&] {
    return opening.serve_unasked(stream,
                                 route_of(stream.wire().descriptor(), arrival.client.endpoint.address, context.names));
  };
  const bool is_inspected = co_await open();
  if (is_inspected) co_await intercept(context, stream, arrival, opening.take_context());
}

}  // namespace penstock::ingress
