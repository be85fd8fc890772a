#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "proxy/admin/service/service.hpp"
#include "proxy/admin/webhook.hpp"
#include "proxy/audit/write/metrics.hpp"

namespace penstock::server {

struct Readings {
  std::vector<const audit::Tally*> tallies;
  std::uint64_t connections = 0;
  std::uint64_t grants = 0;
  std::uint64_t reloads_applied = 0;
  std::uint64_t reloads_refused = 0;
  bool last_reload_applied = true;
  Webhook::Counts webhook;
};

struct Health {
  bool audit_available;
  bool draining;
};

/// /metrics, /healthz and /readyz. The functions are called on the control thread.
std::vector<Route> monitor_routes(const std::function<Readings()>& read, const std::function<Health()>& health);

}  // namespace penstock::server
