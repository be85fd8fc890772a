#include "proxy/pipeline/admit/certificate_hint.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace penstock::pipeline {
namespace {

/// As OpenSSL words them.
constexpr std::array<std::string_view, 6> certificate_alerts{
    "alert unknown ca",  "alert bad certificate", "alert unsupported certificate",
    "alert certificate", "alert access denied",   "alert decrypt error"};

const policy::Credential* certificate_in(const policy::Credential* credential) {
  if (credential == nullptr) return nullptr;
  for (const policy::Credential* each : credential->each()) {
    if (each->inject.kind == policy::Injection::Kind::client_certificate) return each;
  }
  return nullptr;
}

}  // namespace

Error with_certificate_hint(Error error, const policy::Credential* credential) {
  if (error.reason != Reason::upstream_tls_failed && error.reason != Reason::upstream_failed) return error;
  const auto mentions = [&](std::string_view words) { return error.message.find(words) != std::string::npos; };
  const policy::Credential* certificate = certificate_in(credential);
  if (certificate != nullptr && std::ranges::any_of(certificate_alerts, mentions)) {
    error.message +=
        fmt::format("; the server rejected the client certificate of the credential '{}'", certificate->name);
  } else if (mentions("alert certificate required")) {
    error.message +=
        "; the server wants a client certificate, so give the rule a credential with a `certificate` source";
  }
  return error;
}

}  // namespace penstock::pipeline
