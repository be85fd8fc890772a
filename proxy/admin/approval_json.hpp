#pragma once

#include <cstddef>
#include <string>

#include "policy/base/json.hpp"
#include "proxy/approvals/request.hpp"

namespace penstock::server {

/// The admin API's Approval, with up to `max_body` bytes of its body.
boost::json::object approval_json(const approvals::Request& request, std::size_t max_body);

}  // namespace penstock::server
