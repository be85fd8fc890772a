#include "proxy/ingress/ingress.hpp"

#include "proxy/ingress/ways_in.hpp"

namespace penstock::ingress {

net::Task<> serve_client(Context& context, net::Stream& stream, pipeline::Client client) {
  pipeline::GrantBinding grant_binding;
  client.grant_binding = &grant_binding;
  const policy::Listener::Mode mode = context.services.snapshot->policy.server.listen[client.listener].mode;
  const auto serve = mode == policy::Listener::Mode::proxy ? serve_proxy_client : serve_transparent_client;
  net::Task<> serving = serve(context, stream, client);
  net::Task<> grant_end = grant_binding.grant_end();
  co_await net::first_of(serving, grant_end);
  // A reset also drops what the kernel has yet to send to a slow reader.
  if (!serving.done()) stream.wire().reset_on_close();
}

}  // namespace penstock::ingress
