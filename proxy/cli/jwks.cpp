#include <set>

#include <fmt/format.h>

#include "policy/load/load.hpp"
#include "policy/rules/credentials/credential_sources.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/credentials/sources/signing_key.hpp"

namespace penstock::cli {

Exit jwks(const Options& options) {
  const auto policy = policy::load_chosen(options.policy);
  if (!policy) return fail(policy.error().message);
  std::set<std::string> keys;
  for (const auto& credential : policy->credentials) {
    const auto* jwt = credential->minted ? std::get_if<policy::JwtSource>(&credential->minted->kind) : nullptr;
    if (jwt == nullptr) continue;
    const Result<Secret> pem = credentials::read_secret(jwt->key);
    if (!pem) return fail(pem.error().message);
    const auto key = credentials::SigningKey::parse(pem->reveal(), credentials::describe(jwt->key));
    if (!key) return fail(key.error().message);
    keys.insert(key->jwk());
  }
  if (keys.empty()) return fail("no credential of this policy has a jwt source, so there is no key to print");

  std::string list;
  for (const std::string& key : keys) list.append(list.empty() ? "" : ",").append(key);
  fmt::print("{{\"keys\":[{}]}}\n", list);
  return Exit::yes;
}

}  // namespace penstock::cli
