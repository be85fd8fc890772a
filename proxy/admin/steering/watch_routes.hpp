#pragma once

#include "proxy/admin/steering/live_rules.hpp"
#include "proxy/audit/write/recent_lines.hpp"

namespace penstock::server {

/// GET /v1/limits/{id}, as configs/admin.openapi.yaml describes it. The arguments must outlive it.
Route limits_route(const LiveRules& rules, limits::Limiter& limiter, const grants::Table& grants,
                   const redaction::KnownSecrets& secrets);

/// GET /v1/records/{id}, likewise.
Route records_route(const audit::RecentLines& recent, const redaction::KnownSecrets& secrets);

}  // namespace penstock::server
