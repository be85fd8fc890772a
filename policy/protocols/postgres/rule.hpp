#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policy/rules/tool.hpp"

namespace penstock::policy {

/// A rule's `postgres` key.
struct PostgresRule final : ProtocolRule {
  std::string user;                    // Empty: the credential's.
  std::vector<std::string> databases;  // Globs.
  bool plaintext = false;

  bool narrows_its_rule() const override { return true; }
  std::string describe() const override;
  std::string login() const override { return user + (plaintext ? " in plaintext" : " with TLS"); }
};

/// The first of the tool's `postgres` rules that lets a client into this database.
Result<const Rule*> find_postgres_rule(const Tool& tool, const Authority& server, std::string_view database);

}  // namespace penstock::policy
