#include "proxy/pipeline/destination.hpp"

#include <fmt/format.h>

namespace penstock::pipeline {
namespace {

Error mismatch(std::string_view what, std::string_view stated, std::string_view expected) {
  return {Reason::host_mismatch, fmt::format("{} names {}, but the request is bound for {}", what, stated, expected)};
}

Status must_agree(std::string_view what, std::string_view text, const Authority& expected) {
  if (text.empty()) return {};
  const Result<Authority> stated = Authority::parse(text, expected.port);
  if (!stated) return stated.error();
  if (*stated != expected) return mismatch(what, stated->to_string(), expected.to_string());
  return {};
}

Result<Destination> from_url(const http::RequestHead& request) {
  if (request.scheme.empty()) {
    return Error{Reason::bad_request,
                 "this is a proxy: send a whole URL or CONNECT, as a client does with HTTPS_PROXY"};
  }
  const bool tls = request.scheme == "https";
  Result<Authority> authority = Authority::parse(request.authority, tls ? 443 : 80);
  if (!authority) return authority.error();
  if (Status agreed = must_agree("Host", request.host, *authority); !agreed) return agreed.error();
  return Destination{std::move(*authority), tls};
}

Result<Destination> from_route(const http::RequestHead& request, const Route& route) {
  if (request.is_connect()) return Error{Reason::bad_request, "CONNECT is only for the proxy listener itself"};
  if (!request.scheme.empty() && (request.scheme == "https") != route.tls) {
    return Error{Reason::bad_request, "the URL's scheme is not that of the connection"};
  }
  const std::uint16_t port = route.port.value_or(route.tls ? 443 : 80);
  const std::string& text = request.stated_authority();
  if (text.empty() && !route.named_host()) return Error{Reason::bad_request, "the request names no host"};
  Result<Authority> stated = text.empty() ? Authority{*route.named_host(), port} : Authority::parse(text, port);
  if (!stated) return stated.error();

  if (route.host && stated->host != *route.host) return mismatch("Host", stated->host.text(), route.host->text());
  if (route.port && stated->port != port) return mismatch("Host", stated->to_string(), fmt::format("port {}", port));
  if (route.server_name && stated->host != *route.server_name) {
    return mismatch("the TLS server name", route.server_name->text(), stated->host.text());
  }
  if (!request.host.empty()) {
    if (Status agreed = must_agree("the URL", request.authority, *stated); !agreed) return agreed.error();
  }
  return Destination{std::move(*stated), route.tls};
}

}  // namespace

std::optional<Host> Route::named_host() const {
  if (host) return host;
  if (server_name || !original_address) return server_name;
  return Host(*original_address);
}

Result<Destination> destination_of(const http::RequestHead& request, const std::optional<Route>& route) {
  return route ? from_route(request, *route) : from_url(request);
}

}  // namespace penstock::pipeline
