#pragma once

#include <vector>

#include "policy/rules/policy.hpp"
#include "proxy/admin/service/service.hpp"
#include "proxy/grants/table.hpp"

namespace penstock::server {

/// What the routes use. It must all outlive them.
struct GrantRouteParts {
  grants::Table& table;
  std::function<std::shared_ptr<const policy::Policy>()> policy;  // The one in force.
  std::function<Endpoint(std::size_t)> endpoint_of;               // A listener's, by its place in `server.listen`.
  const redaction::KnownSecrets& secrets;
};

/// /v1/grants, as configs/admin.openapi.yaml describes it.
std::vector<Route> grant_routes(const GrantRouteParts& parts);

}  // namespace penstock::server
