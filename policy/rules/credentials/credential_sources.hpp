#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "policy/base/clock.hpp"
#include "policy/rules/credentials/secret_ref.hpp"

// The settings of the sources that mint or fetch a secret. The loader has checked every URL.
namespace penstock::policy {

struct CommandSource {
  std::vector<std::string> argv;
  std::string directory;  // Where it runs: the policy's.
  Duration ttl = std::chrono::minutes(5);
  Duration timeout = std::chrono::seconds(10);

  bool operator==(const CommandSource&) const = default;
};

/// At most one of `refresh_token`, `subject_token` and `service_account` is set. None: client credentials.
struct OAuth2Source {
  std::string token_url;                           // Empty only with a service account, whose key names one.
  std::variant<std::string, SecretRef> client_id;  // May be empty, except for client credentials.
  std::optional<SecretRef> client_secret;
  std::vector<std::string> scopes;
  std::optional<SecretRef> refresh_token;
  std::optional<SecretRef> subject_token;
  std::optional<SecretRef> service_account;
  std::string audience;
  std::vector<std::string> resources;  // RFC 8707
  std::string subject_token_type;      // Empty: by the token's shape.

  bool operator==(const OAuth2Source&) const = default;
};

struct GitHubAppSource {
  std::string app_id;
  std::string installation_id;  // Digits.
  SecretRef private_key;
  std::vector<std::string> repositories;
  std::map<std::string, std::string> permissions;
  std::string api_url = "https://api.github.com";  // No trailing slash.

  bool operator==(const GitHubAppSource&) const = default;
};

/// Keys alone, keys and a role, or a web identity token and a role.
struct AwsSource {
  std::optional<SecretRef> access_key_id;
  std::optional<SecretRef> secret_access_key;
  std::optional<SecretRef> session_token;
  std::string role_arn;
  std::string external_id;
  std::optional<SecretRef> web_identity_token;
  std::string session_policy;  // JSON, or empty.
  Duration ttl = std::chrono::minutes(15);
  std::string sts_url;

  bool operator==(const AwsSource&) const = default;
};

struct VaultSource {
  std::string address;  // No trailing slash.
  SecretRef token;
  std::string path;  // What follows /v1/.
  std::string field;

  bool operator==(const VaultSource&) const = default;
};

struct JwtSource {
  SecretRef key;
  std::string issuer;
  std::string audience;
  Duration ttl = std::chrono::minutes(5);

  bool operator==(const JwtSource&) const = default;
};

struct CertificateSource {
  SecretRef cert;  // With any intermediates. It is no secret.
  SecretRef key;

  bool operator==(const CertificateSource&) const = default;
};

/// What an agent's own program has saved. No policy can name this or the next: only `run` makes them.
struct LoginSource {
  enum class Format { claude_code, claude_code_key, codex, codex_key, gemini_cli };

  Format format;
  std::string path;
  std::string program;  // The agent's, if it was found.
  /// The sandbox shares the file's directory, where a rename would lift the file's cover.
  bool writes_in_place = false;

  bool operator==(const LoginSource&) const = default;
};

/// Stands where `run` has no credential to give, so that no other is let through.
struct MissingSource {
  std::string cause;

  bool operator==(const MissingSource&) const = default;
};

struct SourceSettings {
  std::variant<CommandSource, OAuth2Source, GitHubAppSource, AwsSource, VaultSource, JwtSource, CertificateSource,
               LoginSource, MissingSource>
      kind;
  std::string name;                // The key that chose the kind, such as "vault".
  std::vector<SecretRef> secrets;  // Every reference in `kind`.
  bool plaintext = false;          // The issuer may be reached without TLS beyond loopback.

  bool operator==(const SourceSettings&) const = default;
};

/// The file that the command runs, looked for in the absolute entries of $PATH if need be. Empty if there is none.
std::string find_program(const CommandSource& command);

}  // namespace penstock::policy
