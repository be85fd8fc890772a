#include "proxy/pipeline/scan/unmaskable.hpp"

#include <algorithm>
#include <span>

namespace penstock::pipeline {
namespace {

// In these tables a `*` at one end stands for any text.
using Patterns = std::span<const std::string_view>;

constexpr std::string_view authentication_fields[] = {
    "*authorization",         "cookie",         "*api-key",      "*apikey",
    "*subscription-key",      "*-auth",         "*auth-token",   "*access-token",
    "*security-token",        "*session-token", "private-token", "job-token",
    "x-vault-token",          "x-github-token",
    "sec-websocket-protocol",  // Browsers can set no other field, so APIs take a key in this one.
};

constexpr std::string_view login_names[] = {
    "*token", "id_token_hint", "*assertion",    "client_secret", "clientsecret",
    "code",   "device_code",   "code_verifier", "jwt",           "password",
};

constexpr std::string_view signatures[] = {"x-amz-signature", "x-goog-signature", "signature", "sig", "jwt"};
constexpr std::string_view signers[] = {
    "x-amz-credential", "x-amz-security-token", "awsaccesskeyid", "x-goog-credential",
    "googleaccessid",   "key-pair-id",          "policy",
};

constexpr std::string_view checksum_fields[] = {
    "content-md5",   "digest",      "content-digest",     "repr-digest",           "x-amz-checksum-*",
    "x-amz-trailer", "x-goog-hash", "x-ms-content-crc64", "x-ms-blob-content-md5", "x-checksum*",
};

constexpr std::string_view binary_types[] = {
    "image/*",
    "audio/*",
    "video/*",
    "font/*",
    "application/grpc*",
    "application/x-git-receive-pack-*",
    "*/octet-stream",
    "*/pdf",
    "*/wasm",
    "*zip",
    "*bzip2",
    "*zstd",
    "*/x-xz",
    "*-tar",
    "*.tar",
    "*-compressed",
    "*/java-archive",
    "*protobuf",
    "*proto",
    "*msgpack",
    "*cbor",
};

bool matches(std::string_view text, std::string_view pattern) {
  const std::size_t fixed = pattern.size() - 1;
  if (pattern.ends_with('*')) return equals_ignoring_case(text.substr(0, fixed), pattern.substr(0, fixed));
  if (!pattern.starts_with('*')) return equals_ignoring_case(text, pattern);
  return text.size() >= fixed && equals_ignoring_case(text.substr(text.size() - fixed), pattern.substr(1));
}

bool is_among(std::string_view text, Patterns patterns) {
  return std::ranges::any_of(patterns, [text](std::string_view pattern) { return matches(text, pattern); });
}

bool has_parameter(std::string_view query, Patterns names) {
  while (!query.empty()) {
    std::string_view parameter = take_until(query, '&');
    if (is_among(take_until(parameter, '='), names)) return true;
  }
  return false;
}

bool is_binary_type(std::string_view content_type) {
  const std::string_view type = trim(take_until(content_type, ';'));
  return is_among(type, binary_types) && !matches(type, "*+xml") && !matches(type, "*+json");
}

/// AWS's signature covers the body unless a field says that it does not.
bool has_aws_signed_body(const http::Fields& fields) {
  if (const auto hash = fields.find("x-amz-content-sha256")) return *hash != "UNSIGNED-PAYLOAD";
  return fields.find("Authorization").value_or("").starts_with("AWS4-");
}

}  // namespace

bool is_authentication_field(std::string_view name) { return is_among(name, authentication_fields); }

bool is_login_name(std::string_view name) { return is_among(name, login_names); }

bool is_presigned(std::string_view query) { return has_parameter(query, signatures); }

bool is_signature_parameter(std::string_view parameter) {
  return has_parameter(parameter, signatures) || has_parameter(parameter, signers);
}

bool has_unmaskable_body(const http::RequestHead& request) {
  for (const http::Field field : request.fields) {
    if (is_among(field.name, checksum_fields) || (field.is("Content-Type") && is_binary_type(field.value))) return true;
  }
  constexpr std::string_view blob_checksum[] = {"digest"};  // Of an upload to a container registry.
  std::string_view query = request.target;
  take_until(query, '?');
  return has_parameter(query, blob_checksum) || has_aws_signed_body(request.fields);
}

}  // namespace penstock::pipeline
