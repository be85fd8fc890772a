#include "proxy/ingress/intercept.hpp"

#include <fmt/format.h>

#include "proxy/http/drain.hpp"
#include "proxy/http/serve.hpp"
#include "proxy/ingress/git_pushes.hpp"
#include "proxy/ingress/requests.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/pipeline/not_http.hpp"

namespace penstock::ingress {
namespace {

using namespace std::chrono_literals;

constexpr Duration handshake_timeout = 10s;
constexpr Duration hint_interval = 10s;

constexpr std::string_view trust_hint =
    "if the client does not trust the proxy's CA, give it the variables that `penstock env` prints: SSL_CERT_FILE, "
    "and GIT_SSL_CAINFO, REQUESTS_CA_BUNDLE or NODE_EXTRA_CA_CERTS for git, Python or Node";

Error handshake_failure(Context& context, const net::Stream& stream, const Host& host) {
  Error error{Reason::client_tls_failed,
              fmt::format("TLS with a client of {} failed: {}; {}", host.text(), stream.failure(), trust_hint)};
  if (const Instant now = net::Loop::current().now(); now >= context.next_hint) {
    context.next_hint = now + hint_interval;
    context.report(context.services.secrets.matcher()->masked_for_log(error.message));
  }
  return error;
}

net::Task<Status> accept_tls(Context& context, net::Stream& stream, const pipeline::Arrival& arrival) {
  const pipeline::Route& route = *arrival.route;
  // The certificate is for the name that the client will check, even a wrong one, so that it can read its refusal.
  const std::optional<Host> host = route.server_name ? route.server_name : route.named_host();
  if (!host) co_return Error{Reason::bad_request, "the TLS ClientHello has no server name"};
  co_return co_await accept_tls_as(context, stream, *host,
                                   may_be_pushing(arrival) ? net::Prefer::http_1 : net::Prefer::http_2);
}

}  // namespace

net::Task<Status> accept_tls_as(Context& context, net::Stream& stream, const Host& host, net::Prefer prefer) {
  const auto leaf = context.leaves.leaf_for(host);
  if (!leaf) co_return Error{Reason::client_tls_failed, leaf.error().message};
  net::Ssl ssl = context.tls.new_session(prefer);
  if (!ssl || !(*leaf)->install(ssl.get())) co_return Error{Reason::client_tls_failed, net::take_tls_error()};

  const std::optional<bool> secured = co_await net::within(handshake_timeout, stream.start_tls(std::move(ssl)));
  if (!secured) co_return Error{Reason::client_timeout, "the TLS handshake took more than 10 seconds"};
  if (!*secured) co_return handshake_failure(context, stream, host);
  co_return Status();
}

net::Task<> intercept(Context& context, net::Stream& stream, pipeline::Arrival& arrival,
                      std::unique_ptr<pipeline::RequestContext> opening) {
  if (arrival.route->tls) {
    const Status secured = co_await accept_tls(context, stream, arrival);
    if (!secured) {
      opening->record.note_route(*arrival.route);
      opening->record.fail(secured.error());
      co_return;
    }
  }
  if (!stream.chose_http_2()) {
    if (stream.input().empty()) co_await http::await_client(stream, http::head_timeout);
    if (stream.input().empty()) co_return;
    if (!pipeline::may_be_http(stream.input().view())) {
      co_return co_await pipeline::refuse_other_protocol(*opening, stream, arrival.route);
    }
  }
  Requests requests(context, arrival, std::move(opening));
  co_await http::serve_client(stream, requests, context.idle_timeout());
}

}  // namespace penstock::ingress
