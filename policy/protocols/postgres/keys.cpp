#include <fmt/format.h>

#include "policy/protocols/postgres/rule.hpp"
#include "policy/protocols/registry.hpp"
#include "policy/rules/credentials/credential_sources.hpp"

namespace penstock::policy {
namespace {

using namespace loader;

constexpr std::uint16_t usual_port = 5432;

/// Null if the rule has none.
const Credential* find_password(const Rule& rule, const Fields& rule_fields) {
  if (!rule.credential) return nullptr;
  const Credential* password = nullptr;
  for (const Credential* each : rule.credential->each()) {
    if (each->inject.kind == Injection::Kind::client_certificate) continue;
    if (each->inject.kind != Injection::Kind::bearer) {
      fail(rule_fields.find("credential")->position,
           fmt::format("the credential {} is for HTTP, and not a password", mention(each->name)),
           "remove its 'inject'");
    }
    password = each;
  }
  return password;
}

std::shared_ptr<ProtocolRule> read_postgres(const Node& node, const Fields& rule_fields, const Rule& scope) {
  const Fields fields(node, "postgres", {"user", "databases", "plaintext"});
  auto rule = std::make_shared<PostgresRule>();
  const Credential* password = find_password(scope, rule_fields);
  const bool may_name_a_user =
      password != nullptr && password->minted && std::holds_alternative<VaultSource>(password->minted->kind);
  if (!may_name_a_user || fields.find("user") != nullptr)
    rule->user = read_text(fields.need("user", "agent_ro"), "a role's name");
  for (const Node* item : read_filled_list(fields.need("databases", "[shop]"), "databases")) {
    rule->databases.emplace_back(read_text(*item, "a database's name"));
  }
  rule->plaintext = scope.credential && scope.credential->plaintext;
  if (const Node* plaintext = fields.find("plaintext")) {
    rule->plaintext = read_bool(*plaintext);
    if (rule->plaintext && scope.credential && scope.credential.get() != password) {
      fail(plaintext->position, "a client certificate needs TLS", "remove one of the two");
    }
  }
  return rule;
}

void warn_of_plaintext(const Tool& tool, std::vector<Warning>& warnings) {
  for (const Rule& rule : tool.allow) {
    const auto* postgres = rule.as<PostgresRule>();
    if (postgres == nullptr || !postgres->plaintext || (rule.credential && rule.credential->plaintext)) continue;
    warnings.push_back(
        {rule.location,
         fmt::format("rule {} has `plaintext: true`, so its queries cross the network unencrypted", rule.id)});
  }
}

}  // namespace

const Protocol postgres_protocol{
    .read = read_postgres, .warn = warn_of_plaintext, .tunnel_port = usual_port, .find_rule = find_postgres_rule};

}  // namespace penstock::policy
