#pragma once

#include <functional>
#include <memory>

#include "policy/base/clock.hpp"
#include "proxy/http/sides.hpp"
#include "proxy/net/signal.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::http::h2 {

/// An HTTP/2 connection to an upstream, shared by the pool and by the exchanges on it. It lives on one Loop.
class UpstreamConnection {
 public:
  /// Gives another connection with room, for a request that this one turned down unprocessed. Null if there is none.
  using FindAnother = std::function<net::Task<std::shared_ptr<UpstreamConnection>>()>;

  static std::shared_ptr<UpstreamConnection> start(std::unique_ptr<net::Stream> stream);
  virtual ~UpstreamConnection() = default;

  /// Within the upstream's limit on streams, which counts as one until it has said.
  virtual bool has_room() const = 0;
  /// Unset until the upstream has said.
  virtual std::optional<std::size_t> stream_limit() const = 0;
  /// Ends once the upstream has stated its limits, or the connection has ended.
  virtual net::Task<> limits_known() = 0;
  /// It will never take another request.
  virtual bool is_spent() const = 0;
  /// The upstream has answered with HTTP_1_1_REQUIRED.
  virtual bool wants_http_1() const = 0;
  /// Unset while an exchange uses it.
  virtual std::optional<Instant> idle_since() const = 0;

  /// Takes up room at once. The request's head must outlive the exchange.
  virtual std::unique_ptr<UpstreamSide> open(FindAnother find_another) = 0;
};

}  // namespace penstock::http::h2
