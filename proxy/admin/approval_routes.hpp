#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proxy/admin/steering/rule_routes.hpp"
#include "proxy/approvals/queue.hpp"

namespace penstock::server {

/// A request as the list shows it. It names the replica, unless that is empty.
boost::json::object listed_json(const approvals::Queue& queue, const approvals::Request& request,
                                std::string_view replica);

/// /v1/approvals, as configs/admin.openapi.yaml describes it.
std::vector<Route> approval_routes(approvals::Queue& queue, const Steering& steering, const std::string& replica);

}  // namespace penstock::server
