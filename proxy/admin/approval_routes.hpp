#pragma once

#include "proxy/admin/service/service.hpp"
#include "proxy/approvals/queue.hpp"

namespace penstock::server {

/// /v1/approvals, as configs/admin.openapi.yaml describes it.
std::vector<Route> approval_routes(approvals::Queue& queue, const redaction::KnownSecrets& secrets);

}  // namespace penstock::server
