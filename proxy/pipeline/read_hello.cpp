#include "proxy/pipeline/read_hello.hpp"

#include "proxy/net/deadline.hpp"

namespace penstock::pipeline {

net::Task<Result<net::ClientHello>> read_hello(net::Stream& stream) {
  for (net::Deadline deadline(std::chrono::seconds(10));;) {
    if (!stream.input().empty() && !net::starts_like_tls(stream.input().view())) {
      co_return Error{Reason::bad_request, "the client did not start with TLS; other protocols need `mode: tcp`"};
    }
    Result<std::optional<net::ClientHello>> hello = net::parse_client_hello(stream.input().view());
    if (!hello) co_return hello.error();
    if (*hello) co_return std::move(**hello);
    const std::optional<net::Input> outcome = co_await net::before(deadline, stream.fill());
    if (!outcome) co_return Error{Reason::client_timeout, "the TLS ClientHello took more than 10 seconds"};
    if (*outcome != net::Input::data) co_return stream.broken();
  }
}

}  // namespace penstock::pipeline
