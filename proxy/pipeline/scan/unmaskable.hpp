#pragma once

#include <string_view>

#include "proxy/http/message.hpp"

// The parts of an honest request that a mask would break.
namespace penstock::pipeline {

/// Whether a client's own key belongs in the field of this name.
bool is_authentication_field(std::string_view name);

/// The same for a parameter of a query or a form, or a member of a JSON object, as OAuth and its like name them.
bool is_login_name(std::string_view name);

/// Whether a query, without its question mark, has the signature of a presigned URL.
bool is_presigned(std::string_view query);
/// Whether `name=value` is part of such a signature.
bool is_signature_parameter(std::string_view parameter);

/// Whether the head says that the body is binary, or gives a checksum or signature of it.
bool has_unmaskable_body(const http::RequestHead& request);

}  // namespace penstock::pipeline
