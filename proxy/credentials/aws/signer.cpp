#include "proxy/credentials/aws/signer.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "policy/base/encoding.hpp"
#include "policy/base/formats.hpp"
#include "proxy/credentials/secret_reader.hpp"

namespace penstock::credentials::aws {
namespace {

// Each is the name of a field, of a query parameter, or of both.
constexpr std::string_view signature_names[] = {
    "x-amz-algorithm",       "x-amz-credential",     "x-amz-date",      "x-amz-expires",       "x-amz-region-set",
    "x-amz-s3session-token", "x-amz-security-token", "x-amz-signature", "x-amz-signedheaders", "x-amzn-authorization",
};
// An API may use these for itself, so they go only where AWSAccessKeyId is.
constexpr std::string_view version_2_names[] = {"awsaccesskeyid", "expires",         "securitytoken",
                                                "signature",      "signaturemethod", "signatureversion"};

bool is_among(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::any_of(names, [name](std::string_view each) { return equals_ignoring_case(name, each); });
}

std::vector<std::string_view> parameters_of(std::string_view target) {
  std::vector<std::string_view> parameters;
  take_until(target, '?');
  while (!target.empty()) {
    if (const std::string_view parameter = take_until(target, '&'); !parameter.empty()) parameters.push_back(parameter);
  }
  return parameters;
}

std::string name_of(std::string_view parameter) { return percent_decode(take_until(parameter, '=')); }

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

Secret hmac(const Secret& key, std::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), key.reveal().data(), static_cast<int>(key.size()), bytes_of(text), text.size(),
       reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return seal(std::move(digest));
}

/// S3 signs each segment encoded once. Other services merge slashes, drop `.` segments, and encode again what was sent.
std::string canonical_path(std::string_view path, bool s3) {
  std::string canonical;
  const bool ends_in_slash = path.ends_with('/');
  for (take_until(path, '/'); !path.empty();) {
    const std::string_view segment = take_until(path, '/');
    if (s3) {
      canonical.append("/").append(percent_encode(percent_decode(segment)));
    } else if (!segment.empty() && segment != ".") {
      canonical.append("/").append(percent_encode(segment));
    }
  }
  if (ends_in_slash || canonical.empty()) canonical += '/';
  return canonical;
}

std::string canonical_query(std::string_view target) {
  const auto respell = [](std::string_view written) {
    std::string text(written);
    std::ranges::replace(text, '+', ' ');
    return percent_encode(percent_decode(text));
  };
  std::vector<std::pair<std::string, std::string>> pairs;
  for (std::string_view parameter : parameters_of(target)) {
    std::string name = respell(take_until(parameter, '='));
    pairs.emplace_back(std::move(name), respell(parameter));
  }
  std::ranges::sort(pairs);
  std::string canonical;
  for (const auto& [name, value] : pairs)
    canonical.append(canonical.empty() ? "" : "&").append(name).append("=") += value;
  return canonical;
}

/// Those that AWS wants signed. A load balancer on the way may change any other, and the trace id.
std::map<std::string, std::string> canonical_fields(const http::RequestHead& request) {
  std::map<std::string, std::string> fields{{"host", request.stated_authority()}};
  for (const http::Field field : request.fields) {
    std::string name = lower_case(field.name);
    const bool wanted = name.starts_with("x-amz") || name == "content-type" || name == "content-md5";
    if (!wanted || name == "x-amzn-trace-id") continue;
    const auto [entry, is_first] = fields.try_emplace(std::move(name));
    std::string& value = entry->second;
    if (!is_first) value += ',';
    for (const char c : trim(field.value)) {
      const bool blank = c == ' ' || c == '\t';
      if (!blank || !value.ends_with(' ')) value += blank ? ' ' : c;
    }
  }
  return fields;
}

}  // namespace

Keys keys_of(const std::optional<Secret>& access_key_id, const Secret& secret_access_key,
             const std::optional<Secret>& session_token) {
  const auto text_of = [](const std::optional<Secret>& part) { return part ? part->reveal() : std::string_view(); };
  return {text_of(access_key_id), secret_access_key.reveal(), text_of(session_token)};
}

void remove_signature(http::RequestHead& request) {
  request.fields.remove_if(
      [](http::Field field) { return field.is("Authorization") || is_among(field.name, signature_names); });

  std::vector<std::string_view> parameters = parameters_of(request.target);
  const bool version_2 = std::ranges::any_of(
      parameters, [](std::string_view each) { return equals_ignoring_case(name_of(each), "AWSAccessKeyId"); });
  const std::size_t removed = std::erase_if(parameters, [&](std::string_view each) {
    const std::string name = name_of(each);
    return is_among(name, signature_names) || (version_2 && is_among(name, version_2_names));
  });
  if (removed == 0) return;
  std::string target(request.path());
  char separator = '?';
  for (const std::string_view parameter : parameters) (target += std::exchange(separator, '&')) += parameter;
  request.target = std::move(target);
}

std::string hash_of(std::string_view payload) {
  std::array<char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(bytes_of(payload), payload.size(), reinterpret_cast<unsigned char*>(digest.data()));
  return hex_encode({digest.data(), digest.size()});
}

void sign(http::RequestHead& request, std::string_view payload, const Keys& keys, const policy::AwsScope& scope,
          WallTime now) {
  std::string timestamp = format_iso_time(now);
  std::erase_if(timestamp, [](char c) { return c == '-' || c == ':'; });
  request.fields.set("X-Amz-Date", timestamp);
  if (!keys.session_token.empty()) request.fields.set("X-Amz-Security-Token", keys.session_token);

  std::string names;
  std::string lines;
  for (const auto& [name, value] : canonical_fields(request)) {
    names.append(names.empty() ? "" : ";").append(name);
    lines.append(name).append(":").append(value) += '\n';
  }
  const std::string canonical = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.websocket ? "GET" : request.method,
                                            canonical_path(request.path(), scope.is_s3()),
                                            canonical_query(request.target), lines, names, payload);

  const std::string path = fmt::format("{}/{}/{}/aws4_request", timestamp.substr(0, 8), scope.region, scope.service);
  Secret key = seal(fmt::format("AWS4{}", keys.secret_access_key));
  for (std::string_view rest = path; !rest.empty();) key = hmac(key, take_until(rest, '/'));
  const Secret signature = hmac(key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", timestamp, path, hash_of(canonical)));
  request.fields.set("Authorization", fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                                                  keys.access_key_id, path, names, hex_encode(signature.reveal())));
}

}  // namespace penstock::credentials::aws
