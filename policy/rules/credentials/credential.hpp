#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "policy/rules/credentials/secret_ref.hpp"
#include "policy/rules/host_pattern.hpp"
#include "policy/rules/location.hpp"

namespace penstock::policy {

/// What a sandbox finds in the variable that holds a credential outside it.
inline constexpr std::string_view credential_placeholder = "penstock-placeholder";

/// Where in a request a credential goes.
struct Injection {
  enum class Kind { bearer, header, basic, query, path, sigv4, client_certificate };

  Kind kind = Kind::bearer;
  std::string name;                 // The header field, the Basic user or the query parameter.
  std::string format = "{secret}";  // The header field's value, or the start of the path.
  std::string region;               // For sigv4. Empty: what the host implies.
  std::string service;              // Likewise.

  bool operator==(const Injection&) const = default;
};

struct SourceSettings;

struct Credential {
  std::string name;
  Location location;
  std::optional<SecretRef> source;               // Set for an env or file source,
  std::shared_ptr<const SourceSettings> minted;  // and this for any other.
  Injection inject;
  bool plaintext = false;          // May be sent without TLS.
  std::vector<HostPattern> hosts;  // If not empty, the only hosts that may receive it.
  /// Globs for the tools that may use it. Empty: those that the root file defines.
  std::vector<std::string> tools;
  /// Set for `credential: [a, b]`, which stands for these and has no source of its own. One that signs comes last.
  std::vector<std::shared_ptr<const Credential>> parts;

  /// Its parts, or else itself.
  auto each() const {
    return std::views::iota(std::size_t{0}, std::max<std::size_t>(parts.size(), 1)) |
           std::views::transform([this](std::size_t place) { return parts.empty() ? this : parts[place].get(); });
  }

  /// Every secret that it names. All are made known to the scanner and hidden from a sandbox.
  std::vector<SecretRef> secrets() const;
  /// Its certificate, or the files that its command runs or is given, which a sandbox must not change.
  std::vector<std::string> trusted_files() const;

  bool may_reach(const Host& host) const {
    if (!parts.empty()) return std::ranges::all_of(parts, [&](const auto& part) { return part->may_reach(host); });
    return hosts.empty() || std::ranges::any_of(hosts, [&](const HostPattern& each) { return each.matches(host); });
  }
};

}  // namespace penstock::policy
