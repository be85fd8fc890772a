#include "policy/decision.hpp"
#include "policy/types/encoding.hpp"
#include "proxy/http/h1/client_side.hpp"
#include "proxy/ingress/ingress.hpp"
#include "proxy/ingress/intercept.hpp"
#include "proxy/ingress/requests.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/pipeline/admission.hpp"
#include "proxy/pipeline/pipeline.hpp"

namespace penstock::ingress {
namespace {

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

/// Clients hide the body of a refused CONNECT. Where HTTP will follow, the refusal waits for the request inside.
bool carries_http(std::uint16_t port) { return port == 443 || port == 80; }

class ProxyRequests final : public Requests {
 public:
  ProxyRequests(Context& context, pipeline::Arrival& arrival)
      : Requests(context.services, arrival, nullptr), context_(context), arrival_(arrival) {}

  net::Task<> handle(http::RequestHead& request, http::ClientSide& client) override {
    arrival_.client.login = login_of(request);
    return request.is_connect() ? connect(request, client) : Requests::handle(request, client);
  }

  /// Of the CONNECT that was accepted.
  pipeline::Journal& opening() { return *opening_; }

 private:
  net::Task<> connect(const http::RequestHead& request, http::ClientSide& client);
  Result<pipeline::Route> admit(const http::RequestHead& request);

  Context& context_;
  pipeline::Arrival& arrival_;
  std::optional<pipeline::Journal> opening_;
};

Result<pipeline::Route> ProxyRequests::admit(const http::RequestHead& request) {
  const Result<const policy::Tool*> tool = pipeline::identify(context_.services, arrival_.client, *opening_);
  const Result<Authority> target = Authority::parse(request.authority, std::nullopt);
  if (!target) return tool ? target.error() : tool.error();
  const pipeline::Route route{.host = target->host, .port = target->port};
  opening_->note_route(route);
  if (!tool) return tool.error();

  const policy::Decision decision = policy::decide_destination(**tool, target->host, target->port);
  if (decision.allowed()) return route;
  if (decision.rule != nullptr) opening_->note_rule(*decision.rule);
  if (!carries_http(target->port)) return *decision.refusal;
  opening_->fail(*decision.refusal);
  return route;
}

net::Task<> ProxyRequests::connect(const http::RequestHead& request, http::ClientSide& client) {
  opening_.emplace(context_.services, arrival_.client, audit::Event::tunnel);
  opening_->write_only_on_failure();
  opening_->note_request(request);
  Result<pipeline::Route> route = admit(request);
  if (!route) {
    co_await pipeline::refuse(context_.services, route.error(), request, client, *opening_);
    opening_.reset();
    co_return;
  }
  arrival_.route = std::move(*route);
  http::ResponseHead established;
  established.status = 200;
  established.phrase = "Connection established";
  client.send_head(established);
  client.finish({});
  co_await net::within(context_.idle_timeout(), client.flush());
}

}  // namespace

net::Task<> serve_proxy_client(Context& context, net::Stream& stream, pipeline::Client client) {
  pipeline::Arrival arrival{std::move(client), std::nullopt};
  ProxyRequests requests(context, arrival);
  const http::h1::Ending ending = co_await http::h1::serve_client(stream, requests, context.idle_timeout());
  if (ending == http::h1::Ending::tunnel) co_await intercept(context, stream, arrival, requests.opening());
}

}  // namespace penstock::ingress
