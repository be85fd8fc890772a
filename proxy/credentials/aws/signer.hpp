#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "policy/base/clock.hpp"
#include "policy/base/secret.hpp"
#include "policy/rules/credentials/aws_scope.hpp"
#include "proxy/http/message.hpp"

namespace penstock::credentials::aws {

inline constexpr std::string_view payload_field = "x-amz-content-sha256";
inline constexpr std::string_view unsigned_payload = "UNSIGNED-PAYLOAD";

/// Views of secrets that the caller keeps.
struct Keys {
  std::string_view access_key_id;
  std::string_view secret_access_key;
  std::string_view session_token;  // Empty with long-term keys.
};

Keys keys_of(const std::optional<Secret>& access_key_id, const Secret& secret_access_key,
             const std::optional<Secret>& session_token);

/// Removes an earlier signature, of version 2 or 4, from the fields and the query.
void remove_signature(http::RequestHead& request);

/// In lower-case hex.
std::string hash_of(std::string_view payload);

/// Sets X-Amz-Date, X-Amz-Security-Token and Authorization by Signature Version 4. `payload` is the body's hash, or
/// the word that stands for it.
void sign(http::RequestHead& request, std::string_view payload, const Keys& keys, const policy::AwsScope& scope,
          WallTime now);

}  // namespace penstock::credentials::aws
