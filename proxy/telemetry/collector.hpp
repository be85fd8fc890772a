#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "policy/base/clock.hpp"
#include "policy/base/secret.hpp"
#include "policy/redaction/known_secrets.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/net/task.hpp"
#include "proxy/upstream/http_client.hpp"

namespace penstock::telemetry {

/// What became of one post.
struct Delivery {
  enum class Kind { taken, refused, retry };

  Kind kind = Kind::taken;
  std::string complaint;                // Unmasked. Empty if all went well.
  std::uint64_t rejected = 0;           // Of a post that was taken, the records that were not.
  std::optional<Duration> retry_after;  // If the collector said.
};

/// The receiving end of OTLP over HTTP.
class Collector {
 public:
  /// Reads the headers' values, and makes them known secrets.
  static Result<Collector> load(const policy::Telemetry& settings, redaction::KnownSecrets& known);

  /// One try, of 10 seconds at most.
  net::Task<Delivery> post(upstream::Connector& connector, std::string body) const;

 private:
  Collector() = default;

  upstream::HttpRequest request_with(std::string body) const;

  std::string url_;
  std::vector<std::pair<std::string, Secret>> headers_;
};

}  // namespace penstock::telemetry
