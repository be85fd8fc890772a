#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/base/json.hpp"
#include "policy/redaction/known_secrets.hpp"
#include "proxy/http/sides.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::server {

class Gate;

/// Where a call was made that another replica has passed on.
struct Origin {
  std::string replica;
  std::string user;  // The name that the caller's uid has there.
};

struct Call {
  std::string_view id;  // What stood for {id} in the route's path.
  std::string_view body;
  std::optional<std::uint32_t> uid;  // The caller's, on a Unix socket.
  std::optional<Origin> origin;
};

struct Reply {
  int status = 200;
  std::string body;
  std::string_view content_type = "application/json";
  http::Fields fields;
};

struct Route {
  std::string_view method;
  std::string_view path;                                      // Its last segment may be {id}.
  std::function<Reply(const Call&)> answer;                   // It must not block.
  std::function<net::Task<Reply>(const Call&)> answer_later;  // In its place, for an answer that has to wait.
  bool needs_token = true;
};

/// What a service needs in order to face a browser.
struct Front {
  std::function<Status(const http::RequestHead&)> admit;  // Sees each request first. May be empty.
  http::Fields fields;                                    // Go on every reply.
};

/// What stands for {id}, if the path is the route's.
std::optional<std::string_view> match(std::string_view pattern, std::string_view path);
/// The route's answer, whenever it comes.
net::Task<Reply> answer_of(const Route& route, const Call& call);

Reply json_reply(int status, const boost::json::object& body);
/// {"error": {"type": ..., "message": ...}}, masked.
Reply error_reply(int status, std::string_view type, std::string_view message, const redaction::KnownSecrets& secrets);
Reply error_reply(const Error& error, const redaction::KnownSecrets& secrets);

/// A small HTTP service for the operator: whole requests in, whole replies out. It runs on one thread, and
/// must outlive that thread's tasks.
class Service {
 public:
  static constexpr std::size_t max_body_size = 64 * 1024;
  static constexpr std::size_t max_connections = 256;

  /// With a token, a request must bear it, unless its route needs none.
  Service(std::vector<Route> routes, std::optional<Secret> token, const redaction::KnownSecrets& secrets,
          Front front = {})
      : routes_(std::move(routes)), token_(std::move(token)), secrets_(secrets), front_(std::move(front)) {}

  /// Serves a listening TCP or Unix socket until cancelled. With a gate, it accepts only while that is open.
  net::Task<> serve(int listener, Gate* gate = nullptr);
  /// Safe on any thread.
  bool is_idle() const { return *connections_ == 0; }

 private:
  class Requests;

  net::Task<> serve_connection(Descriptor socket);
  net::Task<Reply> answer(const http::RequestHead& request, http::Source& body, std::optional<std::uint32_t> uid) const;
  bool bears_token(const http::RequestHead& request) const;

  std::vector<Route> routes_;
  std::optional<Secret> token_;
  const redaction::KnownSecrets& secrets_;
  Front front_;
  std::unique_ptr<std::atomic<std::size_t>> connections_ = std::make_unique<std::atomic<std::size_t>>(0);
};

/// All of a body, or `too_large`.
net::Task<Result<std::string>> read_whole(http::Source& body, std::size_t max_size);

}  // namespace penstock::server
