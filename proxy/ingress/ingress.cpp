#include "proxy/ingress/ingress.hpp"

#include "proxy/ingress/ways_in.hpp"
#include "proxy/net/loop.hpp"

namespace penstock::ingress {

net::Task<> serve_client(Context& context, net::Stream& stream, pipeline::Arrival& arrival) {
  pipeline::Client& client = arrival.client;
  pipeline::GrantBinding grant_binding;
  pipeline::MemoryBinding memory_binding(context.services.memory, stream.memory(), client.endpoint.address);
  context.services.memory_bindings.add(memory_binding);
  client.grant_binding = &grant_binding;
  client.memory_binding = &memory_binding;
  co_await net::Loop::current().checkpoint();
  const policy::Listener::Mode mode = context.services.snapshot->policy.server.listen[client.listener].mode;
  const auto serve = mode == policy::Listener::Mode::proxy ? serve_proxy_client : serve_transparent_client;
  net::Task<> serving = serve(context, stream, arrival);
  net::Task<> grant_end = grant_binding.grant_end();
  const net::Lane lane = net::current_lane;
  net::Loop::current().enter_lane(net::shared_lane);  // A client that has used up its time must not delay its own end.
  net::Task<> shedding = memory_binding.shedding();
  net::Loop::current().enter_lane(lane);
  co_await net::first_of(serving, grant_end, shedding);
  // A reset also drops what the kernel has yet to send to a slow reader.
  if (!serving.done()) stream.wire().reset_on_close();
}

}  // namespace penstock::ingress
