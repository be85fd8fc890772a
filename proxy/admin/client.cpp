#include "proxy/admin/client.hpp"

#include <fmt/format.h>

#include "policy/base/json.hpp"
#include "proxy/admin/admin.hpp"
#include "proxy/http/h1/upstream_side.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/net/socket.hpp"

namespace penstock::server {
namespace {

constexpr std::size_t max_reply_size = std::size_t{1} << 30U;

Error refusal_in(int status, std::string_view body) {
  const std::optional<boost::json::object> reply = parse_json_object(body);
  const boost::json::object* error = reply ? object_member(*reply, "error") : nullptr;
  const std::optional<std::string_view> message = error != nullptr ? string_member(*error, "message") : std::nullopt;
  return {Reason::bad_request, message ? printable(*message) : fmt::format("the admin API answered {}", status),
          status};
}

net::Task<Result<Descriptor>> dial(const policy::Admin& settings) {
  if (settings.address) co_return co_await net::connect_to(*settings.address);
  co_return connect_to_unix(settings.socket);
}

net::Task<Result<std::string>> exchange(const policy::Admin& settings, const http::RequestHead& request,
                                        std::string_view body) {
  Result<Descriptor> socket = co_await dial(settings);
  if (!socket) {
    co_return Error{
        Reason::connect_failed,
        fmt::format("cannot reach the admin API at {}: {}; is `penstock serve` running with this policy?",
                    settings.address ? settings.address->to_string() : settings.socket, socket.error().message)};
  }
  net::Stream stream(std::move(*socket), net::Peer::upstream);
  http::h1::UpstreamExchange server(stream);
  server.send_head(request);
  if (request.has_body) server.write(body);
  server.finish({});
  if (Status sent = co_await server.flush(); !sent) co_return sent.error();
  const Result<http::ResponseHead> head = co_await server.read_head();
  if (!head) co_return head.error();
  Result<std::string> reply = co_await read_whole(server.body(), max_reply_size);
  if (reply && head->status / 100 != 2) co_return refusal_in(head->status, *reply);
  co_return reply;
}

}  // namespace

Result<std::string> call_admin(const policy::Policy& policy, std::string_view method, std::string_view path,
                               std::string_view json) {
  if (!policy.server.admin) {
    return Error{Reason::bad_configuration,
                 policy.file + " has no admin API; add `admin: {socket: admin.sock}` under `server`"};
  }
  return call_admin(*policy.server.admin, method, path, json);
}

Result<std::string> call_admin(const policy::Admin& api, std::string_view method, std::string_view path,
                               std::string_view json, std::chrono::seconds patience) {
  net::Loop loop(system_clock());
  loop.enter();
  auto calling = ask_admin(api, method, std::string(path), std::string(json), patience);
  while (!calling.done()) loop.run_once(true);
  return calling.result();
}

net::Task<Result<std::string>> ask_admin(policy::Admin api, std::string_view method, std::string path, std::string json,
                                         std::chrono::seconds patience) {
  const Result<std::optional<Secret>> token = read_admin_token(api);
  if (!token) co_return token.error();

  http::RequestHead request;
  request.method = method;
  request.target = std::move(path);
  request.host = "localhost";
  if (*token) request.fields.add("Authorization", fmt::format("Bearer {}", (*token)->reveal()));
  request.has_body = !json.empty();
  if (request.has_body) {
    request.fields.add("Content-Type", "application/json");
    request.content_length = json.size();
  }

  auto calling = net::within(patience, exchange(api, request, json));
  std::optional<Result<std::string>> reply = co_await calling;
  if (reply) co_return std::move(*reply);
  co_return Error{Reason::upstream_timeout,
                  fmt::format("the admin API did not answer in {} seconds", patience.count())};
}

}  // namespace penstock::server
