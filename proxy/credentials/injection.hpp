#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"
#include "policy/base/secret.hpp"
#include "policy/rules/credentials/credential.hpp"

namespace penstock::net {
class ClientIdentity;
}

namespace penstock::credentials {

/// Removed from every request that gets a credential, so that nobody else's key works on that rule. Lower case.
inline constexpr std::array<std::string_view, 6> client_auth_fields = {
    "authorization", "cookie", "x-api-key", "api-key", "x-goog-api-key", "private-token"};

/// A credential ready to set, in place of any field or parameter of that name.
struct Injection {
  enum class Place { header, query, path, signature, handshake };

  Place place;
  std::string name;
  Secret value;                   // The whole field value, or else the secret, percent-encoded.
  std::optional<Secret> encoded;  // The part of `value` that spells the secret another way, if any does.
  // For a signature, whose `value` is the secret access key.
  std::optional<Secret> key_id;
  std::optional<Secret> session_token;
  std::shared_ptr<const net::ClientIdentity> identity;  // For a handshake.
  // For a protocol's own login.
  std::optional<Secret> password;
  std::string user;             // Empty if the source names none.
  std::optional<Instant> ends;  // Set if the login is leased.
};

/// False if it has a control byte, which could end a field.
bool fits_in_a_field(const Secret& secret);

/// Refuses a secret that does not fit in a field.
Result<Injection> make_injection(const policy::Injection& how, const Secret& secret);

}  // namespace penstock::credentials
