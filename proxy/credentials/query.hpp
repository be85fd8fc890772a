#pragma once

#include <string>
#include <string_view>

#include "policy/base/host.hpp"

namespace penstock::credentials {

/// The request target with NAME=VALUE as its last parameter. The client's own parameters of that name are removed,
/// however they are percent-encoded, and every other byte stays as written. The value must be encoded already.
std::string with_query_parameter(std::string_view target, std::string_view name, std::string_view encoded_value);

/// Google's model APIs take a key, a token or header fields in the query too. For any other host, this does nothing.
void remove_query_auth(std::string& target, const Host& host);

}  // namespace penstock::credentials
