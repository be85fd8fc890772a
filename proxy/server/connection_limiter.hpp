#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "policy/base/address.hpp"
#include "policy/base/error.hpp"

namespace penstock::server {

/// Counts open client connections against their limits. Safe on any thread; it must outlive its slots.
class ConnectionLimiter {
 public:
  /// Connections over a limit, or from strangers, that are kept for a moment, to be told so.
  static constexpr std::size_t max_turned_away = 64;
  /// A client's connections and further streams together may pass its limit by this, so that one connection can fill.
  static constexpr std::size_t spare_streams = 256;

  /// One connection's place in the count.
  class Slot {
   public:
    Slot(ConnectionLimiter& connections, const IpAddress& client) : limiter_(connections), client_(client) {}
    Slot(const Slot&) = delete;
    ~Slot();

    /// Set if the connection is to be turned away.
    const std::optional<Error>& refusal() const { return refusal_; }

   private:
    friend class ConnectionLimiter;

    ConnectionLimiter& limiter_;
    IpAddress client_;
    std::optional<Error> refusal_;
  };

  ConnectionLimiter(std::size_t max_total, std::size_t max_per_client)
      : max_total_(max_total), max_per_client_(max_per_client) {}

  /// Null if there is not even room to refuse. A client that is not `served` never counts against the limits.
  std::shared_ptr<const Slot> enter(const IpAddress& client, const Status& served = {});
  /// For a further HTTP/2 stream on a connection, which may hold as much as a connection does. It counts while the
  /// result is held.
  Result<std::shared_ptr<const void>> enter_stream(const IpAddress& client);
  /// Connections that are open stay so.
  void set_limits(std::size_t max_total, std::size_t max_per_client);
  std::size_t total() const;

 private:
  struct Held {
    std::size_t connections = 0;
    std::size_t streams = 0;
  };

  std::optional<Error> refusal_for(const IpAddress& client) const;
  std::optional<Error> refusal_of_more(const Held& held) const;
  void give_back(const IpAddress& client, std::size_t Held::* kind);

  mutable std::mutex mutex_;
  std::size_t max_total_;
  std::size_t max_per_client_;
  std::size_t total_ = 0;
  std::size_t turned_away_ = 0;
  std::map<IpAddress, Held> per_client_;
};

}  // namespace penstock::server
