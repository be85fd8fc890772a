#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "policy/base/error.hpp"
#include "policy/base/host.hpp"

struct ssl_st;
struct ssl_ctx_st;

namespace penstock::net {

struct FreeTls {
  void operator()(ssl_st* ssl) const;
  void operator()(ssl_ctx_st* context) const;
};
using Ssl = std::unique_ptr<ssl_st, FreeTls>;
using SslContext = std::unique_ptr<ssl_ctx_st, FreeTls>;

/// For a client that offers both.
enum class Prefer { http_1, http_2 };

/// TLS towards clients. One serves every worker.
class ClientTls {
 public:
  static Result<ClientTls> create();

  /// Has no certificate yet. Null if memory is short.
  Ssl new_session(Prefer prefer) const;

 private:
  explicit ClientTls(SslContext context) : context_(std::move(context)) {}

  SslContext context_;
};

/// The protocols to offer by ALPN.
enum class Offer { nothing, http_1, http_1_and_2 };

/// TLS towards upstreams. One serves every worker.
class UpstreamTls {
 public:
  /// Trusts the system's roots and the certificates in `ca_file`.
  static Result<UpstreamTls> create(const std::optional<std::string>& ca_file);

  /// Its handshake fails unless the peer proves that it is this host. Null if memory is short.
  Ssl new_session(const Host& host, Offer offer = Offer::http_1) const;
  /// New sessions trust what `other` does. Safe on any thread.
  void replace(const UpstreamTls& other) const;

 private:
  struct Current {
    std::mutex mutex;
    std::shared_ptr<ssl_ctx_st> context;
  };

  explicit UpstreamTls(SslContext context) { current_->context = std::move(context); }
  std::shared_ptr<ssl_ctx_st> context() const;

  std::unique_ptr<Current> current_ = std::make_unique<Current>();
};

/// Empties this thread's OpenSSL error queue, and returns the words for its first entry.
std::string take_tls_error();

}  // namespace penstock::net
