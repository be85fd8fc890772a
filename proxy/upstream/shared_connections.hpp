#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "proxy/http/h2/upstream_side.hpp"
#include "proxy/upstream/connector.hpp"

namespace penstock::upstream {

struct SharedConnection {
  std::shared_ptr<http::h2::UpstreamConnection> connection;
  IpAddress address;
};

/// The HTTP/2 connections to one place. While one is being opened, other requests wait for it instead of opening
/// theirs.
class Origin {
 public:
  /// One with room, at an address that this target's rule may reach.
  std::optional<SharedConnection> find(const Target& target, const AddressCheck& check) const;
  /// Waits for a connection that is being opened, if that should have room to spare, and says whether it did. If the
  /// place cannot be reached, those who waited share the error.
  net::Task<Result<bool>> await_room();

  /// Connects. If the upstream chooses HTTP/2, the connection is kept here, and its `stream` comes back null.
  net::Task<Result<Connection>> open(Connector& connector, const Target& target);
  const SharedConnection& newest() const { return connections_.back(); }

  /// Drops the connections that are spent, or idle since before `oldest`.
  void sweep(Instant oldest);
  bool is_unused_since(Instant oldest) const { return connections_.empty() && last_opened_ <= oldest; }

 private:
  class Opening;

  std::vector<SharedConnection> connections_;
  std::size_t opening_ = 0;
  std::size_t waiting_ = 0;
  std::size_t stream_limit_ = 100;  // The last that the upstream stated.
  std::optional<Error> last_failure_;
  bool chose_http_1_ = false;
  bool wants_http_1_ = false;
  Instant last_opened_;
  net::Signal opened_;
};

/// One worker's origins. Idle connections are closed after about a minute, or sooner if there are too many.
class Origins {
 public:
  static constexpr std::size_t capacity = 256;

  Origins() : sweeping_(sweep_from_time_to_time()) {}
  Origins(const Origins&) = delete;

  const std::shared_ptr<Origin>& operator[](const std::string& key);

 private:
  void sweep(Instant oldest);
  net::Task<> sweep_from_time_to_time();

  std::unordered_map<std::string, std::shared_ptr<Origin>> origins_;
  std::size_t next_early_sweep_ = capacity;
  net::Signal no_longer_empty_;
  net::Task<> sweeping_;
};

}  // namespace penstock::upstream
