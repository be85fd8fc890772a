#pragma once

#include <string>
#include <string_view>

namespace penstock::credentials {

/// The request target with NAME=VALUE as its last parameter. The client's own parameters of that name are removed,
/// however they are percent-encoded, and every other byte stays as written. The value must be encoded already.
std::string with_query_parameter(std::string_view target, std::string_view name, std::string_view encoded_value);

}  // namespace penstock::credentials
