#pragma once

#include <string_view>
#include <vector>

#include "policy/rules/credentials/credential.hpp"
#include "proxy/http/message.hpp"

namespace penstock::pipeline {

/// In which a client may tell a person why it wants something. It is never forwarded.
inline constexpr std::string_view justification_field = "Penstock-Justification";

/// The methods that a server might use in place of the request's own.
std::vector<std::string_view> method_overrides(const http::Fields& fields);

/// Removes whatever the client could authenticate with, so that only the proxy's credential counts.
void remove_client_auth(http::Fields& fields, const policy::Credential& credential);

/// Removes trailers that the policy only checks in the head, such as a method override.
void remove_late_claims(http::Fields& trailers, const policy::Credential* credential);

}  // namespace penstock::pipeline
