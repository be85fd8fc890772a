#pragma once

#include <string>
#include <string_view>

#include "policy/rules/policy.hpp"
#include "proxy/net/task.hpp"

namespace penstock::server {

/// Makes one request of the running proxy's admin API, and gives the body of a 2xx reply. Any other reply is an error
/// with its status and message; the status is 0 if none came. Blocks, so it is for a thread that has no Loop.
Result<std::string> call_admin(const policy::Policy& policy, std::string_view method, std::string_view path,
                               std::string_view json = "");
/// The same for an API that no policy names.
Result<std::string> call_admin(const policy::Admin& api, std::string_view method, std::string_view path,
                               std::string_view json, std::chrono::seconds patience = std::chrono::seconds(30));
/// The same for a thread that has a Loop.
net::Task<Result<std::string>> ask_admin(policy::Admin api, std::string_view method, std::string path, std::string json,
                                         std::chrono::seconds patience);

}  // namespace penstock::server
