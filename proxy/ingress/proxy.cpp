#include <memory>

#include "policy/base/encoding.hpp"
#include "proxy/http/drain.hpp"
#include "proxy/http/h1/client_side.hpp"
#include "proxy/ingress/intercept.hpp"
#include "proxy/ingress/requests.hpp"
#include "proxy/ingress/socks.hpp"
#include "proxy/ingress/socks_parser.hpp"
#include "proxy/ingress/ways_in.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/pipeline/exchange.hpp"
#include "proxy/pipeline/not_http.hpp"
#include "proxy/pipeline/opening.hpp"

namespace penstock::ingress {
namespace {

constexpr Duration first_byte_timeout = std::chrono::seconds(30);

/// Credentials that cannot be read become a login that matches no tool: they must not fall through to `default`.
std::optional<pipeline::Login> login_of(const http::RequestHead& request) {
  std::optional<std::string_view> value = request.fields.find("Proxy-Authorization");
  if (!value) return std::nullopt;
  const bool is_basic = equals_ignoring_case(take_until(*value, ' '), "Basic");
  const std::optional<std::string> decoded = is_basic ? base64_decode(trim(*value)) : std::nullopt;
  if (!decoded) return pipeline::Login();
  std::string_view token = *decoded;
  const std::string_view tool = take_until(token, ':');
  return pipeline::Login{std::string(tool), std::string(token)};
}

class ProxyRequests final : public Requests {
 public:
  ProxyRequests(Context& context, pipeline::Arrival& arrival)
      : Requests(context, arrival, nullptr), context_(context), arrival_(arrival) {}

  net::Task<> handle(http::RequestHead& request, http::ClientSide& client) override {
    arrival_.client.login = login_of(request);
    return request.is_connect() ? connect(request, client) : Requests::handle(request, client);
  }

  /// Of the CONNECT that was accepted.
  pipeline::Opening& opening() { return *opening_; }

 private:
  net::Task<> connect(const http::RequestHead& request, http::ClientSide& client);

  Context& context_;
  pipeline::Arrival& arrival_;
  std::optional<pipeline::Opening> opening_;
};

net::Task<> ProxyRequests::connect(const http::RequestHead& request, http::ClientSide& client) {
  pipeline::RequestContext& exchange = opening_.emplace(context_.services, arrival_).context();
  exchange.record.note_request(request);
  net::Task<Status> admitting = opening_->admit(Authority::parse(request.authority, std::nullopt));
  if (const Status admitted = co_await admitting; !admitted) {
    co_await pipeline::refuse(exchange, admitted.error(), request, client);
    opening_.reset();
    co_return;
  }
  if (opening_->is_tunnel()) exchange.status = 200;
  http::ResponseHead established;
  established.status = 200;
  established.phrase = "Connection established";
  client.send_head(established);
  client.finish({});
  co_await net::within(context_.idle_timeout(), client.flush());
}

}  // namespace

net::Task<> serve_proxy_client(Context& context, net::Stream& stream, pipeline::Arrival& arrival) {
  const std::optional<net::Input> arrived = co_await http::await_client(stream, first_byte_timeout);
  if (arrived != net::Input::data) co_return;
  if (socks::starts_like_socks(stream.input().view())) co_return co_await serve_socks_client(context, stream, arrival);
  if (!pipeline::may_be_http(stream.input().view())) {
    // On the heap, or every connection's frame would have room for it.
    const auto refused =
        std::make_unique<pipeline::RequestContext>(context.services, arrival.client, audit::Event::request);
    co_return co_await pipeline::refuse_other_protocol(*refused, stream, arrival.route);
  }

  ProxyRequests requests(context, arrival);
  const http::h1::Ending ending = co_await http::h1::serve_client(stream, requests, context.idle_timeout());
  if (ending != http::h1::Ending::tunnel) co_return;
  const bool is_inspected = co_await requests.opening().serve(stream);
  if (is_inspected) co_await intercept(context, stream, arrival, requests.opening().take_context());
}

}  // namespace penstock::ingress
