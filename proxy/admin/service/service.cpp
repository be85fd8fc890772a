#include "proxy/admin/service/service.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "proxy/admin/service/gate.hpp"
#include "proxy/admin/service/unix_socket.hpp"
#include "proxy/http/serve.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/net/task_group.hpp"

namespace penstock::server {
namespace {

constexpr Duration patience = std::chrono::seconds(30);

net::Task<> send(Reply reply, const Front& front, std::string_view method, http::ClientSide& client) {
  http::ResponseHead head;
  head.status = reply.status;
  head.fields = std::move(reply.fields);
  for (const http::Field field : front.fields) head.fields.add(field.name, field.value);
  head.fields.add("Cache-Control", "no-store");
  if (reply.status != 204) {
    head.fields.add("Content-Type", reply.content_type);
    head.content_length = reply.body.size();
  }
  head.has_body = http::response_may_have_body(method, reply.status);
  client.send_head(head);
  if (head.has_body) client.write(reply.body);
  client.finish({});
  co_await net::within(patience, client.flush());
}

}  // namespace

std::optional<std::string_view> match(std::string_view pattern, std::string_view path) {
  const std::size_t fixed = pattern.find("{id}");
  if (fixed == std::string_view::npos) return pattern == path ? std::optional(std::string_view()) : std::nullopt;
  if (path.size() <= fixed || !path.starts_with(pattern.substr(0, fixed))) return std::nullopt;
  const std::string_view id = path.substr(fixed);
  return id.find('/') == std::string_view::npos ? std::optional(id) : std::nullopt;
}

net::Task<Reply> answer_of(const Route& route, const Call& call) {
  if (route.answer) co_return route.answer(call);
  co_return co_await route.answer_later(call);
}

Reply error_reply(int status, std::string_view type, std::string_view message, const redaction::KnownSecrets& secrets) {
  const boost::json::object error{{"type", type}, {"message", secrets.matcher()->masked_for_log(message)}};
  return json_reply(status, {{"error", error}});
}

Reply json_reply(int status, const boost::json::object& body) { return {status, to_json(body) + '\n'}; }

Reply error_reply(const Error& error, const redaction::KnownSecrets& secrets) {
  const int status = error.status != 0 ? error.status : status_of(error.reason);
  const std::string_view type = status == 409 ? "conflict" : status == 404 ? "not_found" : code_of(error.reason);
  return error_reply(status, type, error.message, secrets);
}

net::Task<Result<std::string>> read_whole(http::Source& body, std::size_t max_size) {
  for (std::string text;;) {
    const Result<http::Chunk> chunk = co_await body.read();
    if (!chunk) co_return chunk.error();
    if (chunk->data.size() > max_size - text.size()) {
      co_return Error{Reason::too_large, fmt::format("the body is longer than {} bytes", max_size)};
    }
    text += chunk->text();
    if (chunk->last) co_return text;
  }
}

class Service::Requests final : public http::Handler {
 public:
  Requests(const Service& service, int socket)
      : service_(service), welcome_(check_peer_is_unconfined(socket)), uid_(uid_of_peer(socket)) {}

  net::Task<> handle(http::RequestHead& request, http::ClientSide& client) override {
    Reply reply;
    const Status welcome = welcome_ && service_.front_.admit ? service_.front_.admit(request) : welcome_;
    if (welcome) {
      reply = co_await service_.answer(request, client.body(), uid_);
    } else {
      reply = error_reply(403, "forbidden", welcome.error().message, service_.secrets_);
    }
    net::Task<> sending = send(std::move(reply), service_.front_, request.method, client);
    co_await sending;
  }

  net::Task<> reject(Error error, http::ClientSide& client) override {
    return send(error_reply(error, service_.secrets_), service_.front_, "", client);
  }

 private:
  const Service& service_;
  Status welcome_;
  std::optional<std::uint32_t> uid_;
};

net::Task<> Service::serve(int listener, Gate* gate) {
  net::TaskGroup connections;
  const auto accept = [&] {
    return net::accept_each(listener, [this, &connections](net::Accepted accepted) {
      if (*connections_ < max_connections) connections.add(serve_connection(std::move(accepted.socket)));
    });
  };
  net::Task<> accepting = gate != nullptr ? gate->run(accept) : accept();
  co_await accepting;
}

net::Task<> Service::serve_connection(Descriptor socket) {
  ++*connections_;
  Requests requests(*this, socket.get());
  net::Stream stream(std::move(socket), net::Peer::client);
  co_await http::serve_client(stream, requests, patience);
  --*connections_;
}

bool Service::bears_token(const http::RequestHead& request) const {
  std::string_view value = request.fields.find("Authorization").value_or("");
  return equals_ignoring_case(take_until(value, ' '), "Bearer") && token_->matches(trim(value));
}

net::Task<Reply> Service::answer(const http::RequestHead& request, http::Source& body,
                                 std::optional<std::uint32_t> uid) const {
  const auto is_open = [&](const Route& route) { return !route.needs_token && match(route.path, request.path()); };
  if (token_ && !bears_token(request) && std::ranges::none_of(routes_, is_open)) {
    Reply reply = error_reply(401, "unauthorized", "send the token as Authorization: Bearer TOKEN", secrets_);
    reply.fields.add("WWW-Authenticate", R"(Bearer realm="penstock")");
    co_return reply;
  }
  std::string allowed;
  for (const Route& route : routes_) {
    const std::optional<std::string_view> id = match(route.path, request.path());
    if (!id) continue;
    if (route.method != request.method) {
      allowed.append(allowed.empty() ? "" : ", ").append(route.method);
      continue;
    }
    const std::optional<Result<std::string>> text = co_await net::within(patience, read_whole(body, max_body_size));
    if (!text) co_return error_reply(400, "bad_request", "the body took more than 30 seconds", secrets_);
    if (!*text) co_return error_reply(text->error(), secrets_);
    const Call call{*id, **text, uid};
    co_return co_await answer_of(route, call);
  }
  if (allowed.empty()) co_return error_reply(404, "not_found", "there is no such path", secrets_);
  Reply reply = error_reply(405, "method_not_allowed", "this path takes " + allowed, secrets_);
  reply.fields.add("Allow", allowed);
  co_return reply;
}

}  // namespace penstock::server
