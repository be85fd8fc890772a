#pragma once

#include <vector>

#include "proxy/admin/fleet/member.hpp"

namespace penstock::server {

/// /v1/replicas, as configs/admin.openapi.yaml describes it.
std::vector<Route> replica_routes(Member& member);

/// Replaces the routes of /v1/approvals with ones that reach the whole fleet. The member must run.
void share_approvals(std::vector<Route>& routes, Member& member);

}  // namespace penstock::server
