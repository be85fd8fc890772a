#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "proxy/admin/service/service.hpp"
#include "proxy/admin/webhook.hpp"
#include "proxy/audit/write/metrics.hpp"

namespace penstock::server {

struct TelemetryCounts {
  std::uint64_t sent = 0;
  std::uint64_t dropped = 0;
};

struct Readings {
  std::vector<const audit::Tally*> tallies;
  std::uint64_t connections = 0;
  std::uint64_t grants = 0;
  std::uint64_t reloads_applied = 0;
  std::uint64_t reloads_refused = 0;
  bool last_reload_applied = true;
  Webhook::Counts webhook;
  std::uint64_t memory_used = 0;
  std::uint64_t memory_limit = 0;
  std::chrono::sys_seconds ca_expires_at;
  std::uint64_t frozen_grants = 0;
  std::uint64_t broken_includes = 0;
  std::optional<bool> store_available;  // Unset without a store.
  std::optional<TelemetryCounts> telemetry;
};

struct Health {
  bool audit_available;
  bool draining;
  bool ca_is_valid;
};

/// /metrics, /healthz and /readyz. The functions are called on the control thread.
std::vector<Route> monitor_routes(const std::function<Readings()>& read, const std::function<Health()>& health);

}  // namespace penstock::server
