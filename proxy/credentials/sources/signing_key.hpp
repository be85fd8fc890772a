#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"
#include "policy/base/secret.hpp"
#include "proxy/credentials/sources/source.hpp"

struct evp_pkey_st;

namespace penstock::credentials {

/// As JWTs spell their parts.
std::string base64url(std::string_view bytes);

/// A private key that signs JWTs: ES256 if it is P-256, RS256 if it is RSA. Safe on any thread.
class SigningKey {
 public:
  /// `origin` names the key in an error, which never shows its bytes.
  static Result<SigningKey> parse(std::string_view pem, std::string_view origin);
  static Result<SigningKey> read(Context& context, const policy::SecretRef& reference);

  bool is_rsa() const { return rsa_; }
  /// The thumbprint of RFC 7638.
  std::string id() const;
  /// The public half, as a JSON object.
  std::string jwk() const;
  /// `claims` is a JSON object. An empty `key_id` is left out of the header.
  Result<Secret> sign(std::string_view claims, std::string_view key_id) const;

 private:
  SigningKey() = default;

  std::string_view algorithm() const { return rsa_ ? "RS256" : "ES256"; }

  std::shared_ptr<evp_pkey_st> key_;
  bool rsa_ = false;
  std::string public_members_;  // Those that the thumbprint covers, in its order.
};

/// As the time claims count.
inline std::int64_t numeric_date(WallTime time) {
  return std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
}

/// Fit for a `jti` claim.
Result<std::string> new_token_id();

}  // namespace penstock::credentials
