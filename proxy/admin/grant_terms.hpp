#pragma once

#include <string_view>

#include "proxy/grants/table.hpp"

namespace penstock::server {

/// Reads the body of POST /v1/grants. An unknown or repeated key is an error.
Result<grants::Terms> parse_grant_terms(std::string_view body);

/// The same for PATCH /v1/grants/ID.
Result<grants::Amendment> parse_amendment(std::string_view body);

}  // namespace penstock::server
