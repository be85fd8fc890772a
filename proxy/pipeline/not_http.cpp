#include "proxy/pipeline/not_http.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/decide/decision.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/pipeline/admit/identity.hpp"
#include "proxy/pipeline/tunnel.hpp"
#include "proxy/tls/client_hello.hpp"

namespace penstock::pipeline {
namespace {

Error why_refused(RequestContext& context, const std::optional<Route>& route) {
  if (!route) return {Reason::bad_request, "this is a proxy: send HTTP or SOCKS5, without TLS"};
  const Result<const policy::Tool*> tool = identify(context);
  if (!tool) return tool.error();
  const std::optional<Host> host = route->named_host();
  if (!host && route->unknown_address) {
    return {Reason::bad_request,
            fmt::format("the proxy knows no name for {}, as happens after a restart; look the name up again",
                        route->unknown_address->to_string())};
  }
  if (host && route->port) {
    const policy::Decision decision = policy::decide_destination(context.requester(), *host, *route->port);
    if (decision.refusal) {
      context.record.note_decision(decision);
      return *decision.refusal;
    }
  }
  if (!host) return {Reason::bad_request, "the connection is neither TLS nor HTTP, so it names no host"};
  return {Reason::bad_request,
          route->tls
              ? "what TLS carries here is not HTTP; its rule needs `mode: passthrough`"
              : "the connection is neither TLS nor HTTP; its rule needs `mode: tcp`, or `postgres` for PostgreSQL"};
}

}  // namespace

bool may_be_http(std::string_view first_bytes) {
  first_bytes.remove_prefix(std::min(first_bytes.find_first_not_of("\r\n"), first_bytes.size()));
  const std::size_t end = first_bytes.find('\n');
  const std::string_view line = first_bytes.substr(0, end);
  if (line.empty() || !std::ranges::search(line, std::string_view("http/"), {}, to_lower).empty()) {
    return !net::starts_like_tls(line);  // A ClientHello may offer http/1.1.
  }
  const auto is_control = [](unsigned char c) { return c < ' ' && c != '\r' && c != '\t'; };
  return end == std::string_view::npos && is_token(line.substr(0, 1)) && std::ranges::none_of(line, is_control);
}

net::Task<> refuse_other_protocol(RequestContext& context, net::Stream& stream, const std::optional<Route>& route) {
  if (route) context.record.note_route(*route);
  const Error error = why_refused(context, route);
  context.record.fail(error);
  const std::optional<Host> host = route ? route->named_host() : std::nullopt;
  const Endpoint local = net::local_endpoint(stream.wire().descriptor());
  const Authority server{host.value_or(Host(local.address)), route ? route->port.value_or(local.port) : local.port};
  net::Task<bool> telling = tell_in_its_own_protocol(context, stream, server, error);
  if (const bool told = co_await telling; !told) stream.wire().reset_on_close();
}

}  // namespace penstock::pipeline
