#pragma once

#include "proxy/admin/steering/rule_routes.hpp"
#include "proxy/approvals/queue.hpp"

namespace penstock::server {

/// /v1/approvals, as configs/admin.openapi.yaml describes it.
std::vector<Route> approval_routes(approvals::Queue& queue, const Steering& steering);

}  // namespace penstock::server
