#include "proxy/ingress/ingress.hpp"

#include "proxy/ingress/ways_in.hpp"

namespace penstock::ingress {

net::Task<> serve_client(Context& context, net::Stream& stream, pipeline::Client client) {
  pipeline::Tenancy tenancy;
  client.tenancy = &tenancy;
  const policy::Listener::Mode mode = context.services.snapshot->policy.server.listen[client.listener].mode;
  const auto serve = mode == policy::Listener::Mode::proxy ? serve_proxy_client : serve_transparent_client;
  net::Task<> serving = serve(context, stream, std::move(client));
  net::Task<> eviction = tenancy.eviction();
  co_await net::first_of(serving, eviction);
  // A reset also drops what the kernel has yet to send to a slow reader.
  if (!serving.done()) stream.wire().reset_on_close();
}

}  // namespace penstock::ingress
