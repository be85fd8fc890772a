#include "proxy/admin/metrics_routes.hpp"

namespace penstock::server {
namespace {

using audit::append_family;
using audit::append_sample;

std::string exposition(const Readings& readings, const Health& health) {
  std::string out;
  const auto gauge = [&](std::string_view name, std::string_view help, std::uint64_t value) {
    append_family(out, name, "gauge", help);
    append_sample(out, name, "", value);
  };
  audit::Tally::append_sum(out, readings.tallies);
  gauge("open_connections", "Client connections that are open.", readings.connections);
  gauge("live_grants", "Grants that have not ended.", readings.grants);
  gauge("frozen_grants", "Live grants that are frozen.", readings.frozen_grants);
  gauge("broken_includes", "Included files that are not in force as they stand.", readings.broken_includes);
  gauge("audit_available", "0 while the audit log cannot be written.", health.audit_available ? 1 : 0);
  if (const auto& available = readings.store_available) {
    gauge("store_available", "0 while the shared store cannot be reached.", *available ? 1 : 0);
  }
  gauge("memory_used_bytes", "What clients hold of server.max_memory.", readings.memory_used);
  gauge("memory_limit_bytes", "The value of server.max_memory.", readings.memory_limit);
  gauge("ca_expiry_timestamp_seconds", "When the CA expires.", readings.ca_expires_at.time_since_epoch().count());
  gauge("draining", "1 once a drain has begun.", health.draining ? 1 : 0);
  gauge("last_reload_successful", "0 while the latest reload stands refused.", readings.last_reload_applied ? 1 : 0);
  append_family(out, "reloads_total", "counter", "Attempts to reload the policy.");
  append_sample(out, "reloads_total", R"(result="applied")", readings.reloads_applied);
  append_sample(out, "reloads_total", R"(result="refused")", readings.reloads_refused);
  append_family(out, "webhook_events_total", "counter", "Events for the webhook.");
  append_sample(out, "webhook_events_total", R"(result="sent")", readings.webhook.sent);
  append_sample(out, "webhook_events_total", R"(result="failed")", readings.webhook.failed);
  append_sample(out, "webhook_events_total", R"(result="dropped")", readings.webhook.dropped);
  if (const auto& telemetry = readings.telemetry) {
    append_family(out, "telemetry_records_total", "counter", "Audit records for the OTLP collector.");
    append_sample(out, "telemetry_records_total", R"(result="sent")", telemetry->sent);
    append_sample(out, "telemetry_records_total", R"(result="dropped")", telemetry->dropped);
  }
  return out;
}

Reply readiness(const Health& health) {
  if (health.draining) return {503, "draining\n", "text/plain"};
  if (!health.audit_available) return {503, "the audit log cannot be written\n", "text/plain"};
  if (!health.ca_is_valid) return {503, "the CA has expired\n", "text/plain"};
  return {200, "ready\n", "text/plain"};
}

}  // namespace

std::vector<Route> monitor_routes(const std::function<Readings()>& read, const std::function<Health()>& health) {
  return {
      {"GET", "/metrics",
       [read, health](const Call& /*call*/) {
         return Reply{200, exposition(read(), health()), "text/plain; version=0.0.4; charset=utf-8"};
       }},
      {"GET", "/healthz", [](const Call& /*call*/) { return Reply{200, "ok\n", "text/plain"}; }},
      {"GET", "/readyz", [health](const Call& /*call*/) { return readiness(health()); }},
  };
}

}  // namespace penstock::server
