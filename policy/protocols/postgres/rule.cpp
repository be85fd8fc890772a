#include "policy/protocols/postgres/rule.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "policy/base/text.hpp"
#include "policy/rules/paths/glob.hpp"

namespace penstock::policy {

std::string PostgresRule::describe() const {
  return fmt::format(" postgres {}{}{}", user, user.empty() ? "" : "@", fmt::join(databases, ","));
}

Result<const Rule*> find_postgres_rule(const Tool& tool, const Authority& server, std::string_view database) {
  const Rule* first = nullptr;
  for (const Rule& rule : tool.allow) {
    const auto* postgres = rule.is_opaque() ? rule.as<PostgresRule>() : nullptr;
    if (postgres == nullptr || !rule.host.matches(server.host) || !rule.has_port(server.port)) continue;
    if (rule.credential && !rule.credential->may_reach(server.host)) continue;
    if (matches_any_glob(postgres->databases, database)) return &rule;
    if (first == nullptr) first = &rule;
  }
  const std::string hint = first == nullptr ? ""
                                            : fmt::format("; rule {} has: {}", first->id,
                                                          fmt::join(first->as<PostgresRule>()->databases, ", "));
  return Error{Reason::operation_not_allowed, fmt::format("no rule of tool '{}' allows the database '{}' at {}{}",
                                                          tool.name, printable(database), server.to_string(), hint)};
}

}  // namespace penstock::policy
