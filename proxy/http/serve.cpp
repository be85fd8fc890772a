#include "proxy/http/serve.hpp"

#include "proxy/http/h1/client_side.hpp"

namespace penstock::http {

net::Task<> serve_client(net::Stream& stream, Handler& handler, Duration idle_timeout) {
  co_await h1::serve_client(stream, handler, idle_timeout);
}

}  // namespace penstock::http
