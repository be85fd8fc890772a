#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <unordered_map>

#include "policy/base/clock.hpp"
#include "proxy/tls/context.hpp"

namespace penstock::net {

/// The TLS 1.3 tickets that upstreams gave one thread. A resumed handshake has no certificate to parse and verify.
class SessionCache {
 public:
  static constexpr std::size_t capacity = 128;
  /// How long one check of a server's certificate stands, through any number of resumptions.
  static constexpr Duration lifetime = std::chrono::hours(1);

  /// Has the context's connections hand over their tickets.
  static void enable_for(ssl_ctx_st* context);

  /// Before a handshake: offers the ticket that the last connection with this key was given, and keeps this one's.
  /// Connections share a key only if one may stand for the other. Other roots, and so another context, empty the cache.
  void attach(ssl_st* ssl, const std::string& key, Instant now);

 private:
  struct Slot;

  SslContext context_;
  std::unordered_map<std::string, std::shared_ptr<Slot>> slots_;
};

}  // namespace penstock::net
