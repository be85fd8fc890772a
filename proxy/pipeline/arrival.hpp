#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "policy/base/host.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/pipeline/admit/grant_binding.hpp"
#include "proxy/pipeline/admit/memory_binding.hpp"

namespace penstock::pipeline {

/// Proxy credentials, not yet checked.
struct Login {
  std::string tool;
  std::string token;
  /// The token's grant, cached so that each request of a tunnel need not hash the token again.
  mutable grants::GrantPtr grant;
};

/// What made a connection in a run's sandbox.
struct Program {
  std::string tool;  // By the kernel's label.
  std::string name;  // Only for people to read: the sandbox chose it.
};

/// Who is connected.
struct Client {
  std::size_t listener;  // Its place in `server.listen`, which no reload changes.
  Endpoint endpoint;
  std::string name;  // The endpoint, as records spell it.
  std::optional<Login> login;
  /// Set if the connection was refused. It stays open only to answer its requests with this error.
  std::optional<Error> turned_away;
  /// The owner of its socket, where a tool is matched by that.
  mutable std::optional<std::uint32_t> uid;
  /// Looks up `uid` on first use, since a reload may add a tool that needs it. Empty afterwards.
  mutable std::function<std::optional<std::uint32_t>()> find_uid;
  std::shared_ptr<const Program> program;  // Null if it is not known. Its name is masked.
  // The ingress sets these before any record is begun.
  GrantBinding* grant_binding = nullptr;
  MemoryBinding* memory_binding = nullptr;
};

/// What a connection said about its destination before any request. Each request must agree with all of it.
struct Route {
  std::optional<Host> host;  // The target of a CONNECT, or the name behind a synthetic address.
  std::optional<Host> server_name;
  std::optional<std::uint16_t> port;
  std::optional<IpAddress> original_address;  // Counts only if nothing names the host.
  std::optional<IpAddress> unknown_address;   // A synthetic one that stands for no name.
  bool tls = false;

  /// The best name known before a request.
  std::optional<Host> named_host() const;
};

/// All that a way in hands to the pipeline, besides the stream.
struct Arrival {
  Client client;
  /// Unset on a proxy connection, where each request gives a whole URL.
  std::optional<Route> route;
};

}  // namespace penstock::pipeline
