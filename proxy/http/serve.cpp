#include "proxy/http/serve.hpp"

#include "proxy/http/h1/client_side.hpp"
#include "proxy/http/h2/client_side.hpp"
#include "proxy/net/deadline.hpp"

namespace penstock::http {
namespace {

/// Without TLS, a client that knows that its server speaks HTTP/2 just starts with the preface (RFC 9113 3.3).
net::Task<bool> begins_like_http_2(net::Stream& stream) {
  constexpr std::string_view start = "PRI ";
  if (stream.is_tls()) co_return false;
  while (stream.input().size() < start.size() && start.starts_with(stream.input().view())) {
    const net::Input outcome = co_await stream.fill();
    if (outcome != net::Input::data) break;
  }
  co_return stream.input().view().starts_with(start);
}

}  // namespace

net::Task<> serve_client(net::Stream& stream, Handler& handler, Duration idle_timeout) {
  const std::optional<bool> prior_knowledge = co_await net::within(head_timeout, begins_like_http_2(stream));
  if (!prior_knowledge) co_return;
  if (stream.chose_http_2() || *prior_knowledge) {
    co_await h2::serve_client(stream, handler, idle_timeout);
  } else {
    co_await h1::serve_client(stream, handler, idle_timeout);
  }
}

}  // namespace penstock::http
