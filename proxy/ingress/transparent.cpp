#include "proxy/ingress/ingress.hpp"
#include "proxy/ingress/intercept.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/pipeline/admission.hpp"

namespace penstock::ingress {

net::Task<> serve_transparent_client(Context& context, net::Stream& stream, pipeline::Client client) {
  pipeline::Arrival arrival{std::move(client), pipeline::Route()};
  if (const std::optional<Endpoint> original = net::original_destination(stream.wire().descriptor())) {
    arrival.route->original_address = original->address;
    arrival.route->port = original->port;
  }
  pipeline::Journal opening(context.services, arrival.client, audit::Event::tunnel);
  opening.write_only_on_failure();
  pipeline::identify(context.services, arrival.client, opening);
  co_await intercept(context, stream, arrival, opening);
}

}  // namespace penstock::ingress
