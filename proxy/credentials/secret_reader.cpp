#include "proxy/credentials/secret_reader.hpp"

#include <cstdlib>
#include <cstring>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/redaction/known_secrets.hpp"
#include "proxy/os/file.hpp"

namespace penstock::credentials {
namespace {

Error unusable(const policy::SecretRef& reference, std::string_view problem) {
  return {Reason::bad_configuration, fmt::format("{} {}", describe(reference), problem)};
}

Result<Secret> read_untrimmed(const policy::SecretRef& reference) {
  if (reference.kind == policy::SecretRef::Kind::env) {
    const char* value = std::getenv(reference.name.c_str());
    if (value == nullptr) return unusable(reference, "is not set; export it where penstock starts");
    return Secret(value);
  }
  auto content = read_file(reference.name, redaction::KnownSecrets::max_secret_size);
  if (!content) {
    return Error{Reason::bad_configuration,
                 content.error().message + "; name a readable file that holds only the secret"};
  }
  return seal(std::move(*content));
}

}  // namespace

Result<Secret> read_secret(const policy::SecretRef& reference) {
  const auto untrimmed = read_untrimmed(reference);
  if (!untrimmed) return untrimmed.error();

  constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
  std::string_view value = untrimmed->reveal();
  // Windows PowerShell's `>` writes this.
  if (value.starts_with("\xFF\xFE") || value.starts_with("\xFE\xFF")) {
    return unusable(reference, "is UTF-16; save it as UTF-8");
  }
  if (value.starts_with(utf8_mark)) value.remove_prefix(utf8_mark.size());
  value = trim(value);
  if (value.empty()) return unusable(reference, "is empty; put the secret in it");
  return Secret(value);
}

Result<Secret> read_and_make_known(const policy::SecretRef& reference, redaction::KnownSecrets& known) {
  Result<Secret> secret = read_secret(reference);
  if (!secret) return secret;
  if (const Status added = known.add(describe(reference), *secret); !added) return added.error();
  return secret;
}

std::string describe(const policy::SecretRef& reference) {
  return fmt::format("{{{}: {}}}", reference.kind == policy::SecretRef::Kind::env ? "env" : "file", reference.name);
}

Secret seal(std::string&& bytes) {
  Secret secret(bytes);
  ::explicit_bzero(bytes.data(), bytes.size());
  return secret;
}

}  // namespace penstock::credentials
