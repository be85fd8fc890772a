#pragma once

#include "proxy/server/options.hpp"
#include "proxy/server/service/service.hpp"

namespace penstock::server {

/// POST /v1/reload, as configs/admin.openapi.yaml describes it.
Route reload_route(const ReloadRequester& request, const redaction::KnownSecrets& secrets);

}  // namespace penstock::server
