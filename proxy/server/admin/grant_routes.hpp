#pragma once

#include <vector>

#include "proxy/grants/table.hpp"
#include "proxy/server/generations.hpp"
#include "proxy/server/listening.hpp"
#include "proxy/server/service/service.hpp"

namespace penstock::server {

/// What the routes use. It must all outlive them.
struct GrantOffice {
  grants::Table& table;
  const Generations& generations;
  const std::vector<Listening>& listening;
  const redaction::KnownSecrets& secrets;
};

/// /v1/grants, as configs/admin.openapi.yaml describes it.
std::vector<Route> grant_routes(const GrantOffice& office);

}  // namespace penstock::server
