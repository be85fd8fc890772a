#include "proxy/ingress/ingress.hpp"
#include "proxy/ingress/opening.hpp"
#include "proxy/net/socket.hpp"

namespace penstock::ingress {
namespace {

pipeline::Route route_of(int socket) {
  const std::optional<Endpoint> original = net::original_destination(socket);
  if (!original) return {};
  return {.port = original->port, .original_address = original->address};
}

}  // namespace

net::Task<> serve_transparent_client(Context& context, net::Stream& stream, pipeline::Client client) {
  pipeline::Arrival arrival{std::move(client), std::nullopt};
  Opening opening(context, arrival);
  net::Task<> serving = opening.serve_unasked(stream, route_of(stream.wire().descriptor()));
  co_await serving;
}

}  // namespace penstock::ingress
