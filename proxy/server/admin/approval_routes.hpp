#pragma once

#include "proxy/approvals/queue.hpp"
#include "proxy/server/service/service.hpp"

namespace penstock::server {

/// /v1/approvals, as configs/admin.openapi.yaml describes it.
std::vector<Route> approval_routes(approvals::Queue& queue, const redaction::KnownSecrets& secrets);

}  // namespace penstock::server
