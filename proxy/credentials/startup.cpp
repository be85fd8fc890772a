#include "proxy/credentials/startup.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/redaction/detector_set.hpp"
#include "proxy/credentials/secret_reader.hpp"

namespace penstock::credentials {
namespace {

/// Gives the secret's size.
Result<std::size_t> make_known(const policy::SecretRef& reference, redaction::KnownSecrets& known) {
  const auto secret = read_and_make_known(reference, known);
  if (!secret) return secret.error();
  return secret->size();
}

/// As when the proxy is started from a shell that has the variables of `penstock env`.
bool holds_the_placeholder(const policy::SecretRef& reference) {
  if (reference.kind != policy::SecretRef::Kind::env) return false;
  const Result<Secret> secret = read_secret(reference);
  return secret && secret->reveal() == policy::credential_placeholder;
}

/// Whether it is meant for teams, and no tool of the root file uses it.
bool is_only_for_teams(const policy::Credential& credential, const policy::Policy& policy) {
  const auto uses_it = [&](const policy::Tool& tool) {
    return !tool.is_included &&
           std::ranges::any_of(tool.allow, [&](const policy::Rule& rule) { return rule.adds(credential); });
  };
  return !credential.tools.empty() && !policy.includes.empty() && std::ranges::none_of(policy.tools, uses_it);
}

}  // namespace

Result<std::vector<std::string>> load_secrets(const policy::Policy& policy, Store& store,
                                              redaction::KnownSecrets& known) {
  const auto& choice = policy.redaction.detectors;
  const auto detectors = redaction::DetectorSet::compile(choice ? *choice : redaction::DetectorChoice());
  if (!detectors) return detectors.error();
  known.set_detectors(*detectors);

  std::vector<std::string> warnings;
  std::string problems;     // All of them, so that one restart is enough.
  bool is_a_teams = false;  // What one team lacks must not stop the others.
  const auto note = [&](const std::string& user, const policy::SecretRef& reference, const Result<std::size_t>& size) {
    if (!size && is_a_teams) {
      warnings.push_back(fmt::format("{}: {}", user, size.error().message));
    } else if (!size) {
      problems += fmt::format("{}{}: {}", problems.empty() ? "" : "\n", user, size.error().message);
    } else if (holds_the_placeholder(reference)) {
      warnings.push_back(fmt::format("{}: {} holds a sandbox's placeholder; start penstock where it has the secret",
                                     user, describe(reference)));
    } else if (*size < redaction::min_traffic_secret_size) {
      warnings.push_back(fmt::format("{}: {} is under {} bytes, so it is masked in logs but not in traffic", user,
                                     describe(reference), redaction::min_traffic_secret_size));
    }
  };

  for (const auto& credential : policy.credentials) {
    const std::string user = fmt::format("{}: credential '{}'", credential->location.to_string(), credential->name);
    is_a_teams = is_only_for_teams(*credential, policy);
    if (credential->source) {
      note(user, *credential->source, store.preload(*credential));
      continue;
    }
    bool has_its_secrets = true;
    for (const policy::SecretRef& secret : credential->secrets()) {
      const Result<std::size_t> size = make_known(secret, known);
      note(user, secret, size);
      has_its_secrets = has_its_secrets && size;
    }
    if (!has_its_secrets) continue;
    if (const Status usable = store.check(*credential); !usable) note(user, {}, usable.error());
  }
  is_a_teams = false;
  for (const policy::SecretRef& value : policy.redaction.values) {
    note(policy.file + ": redaction.values", value, make_known(value, known));
  }
  for (const policy::Tool& tool : policy.tools) {
    if (tool.is_included) continue;  // A team could have any text masked in the others' traffic by calling it a token.
    for (const policy::Match& match : tool.matches) {
      if (!match.token) continue;
      note(fmt::format("{}: the token of tool '{}'", match.location.to_string(), tool.name), *match.token,
           make_known(*match.token, known));
    }
  }
  if (!problems.empty()) return Error{Reason::bad_configuration, problems};
  return warnings;
}

}  // namespace penstock::credentials
