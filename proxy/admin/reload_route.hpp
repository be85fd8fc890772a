#pragma once

#include "proxy/admin/service/service.hpp"

namespace penstock::server {

using ReloadAnswer = std::function<void(const Status&)>;
/// Has Server::reload called on a thread that may block, and then the answer, while the Server still exists.
using ReloadRequester = std::function<void(ReloadAnswer)>;

/// POST /v1/reload, as configs/admin.openapi.yaml describes it.
Route reload_route(const ReloadRequester& request, const redaction::KnownSecrets& secrets);

}  // namespace penstock::server
