#pragma once

#include <string>

#include "policy/base/text.hpp"
#include "policy/decide/decision.hpp"

namespace penstock::policy {

/// The first thing that an allow rule does not permit. A later one is a nearer miss.
enum class Shortfall { host, credential_host, port, mode, method, path, body, time, none };

struct NearestMiss {
  Shortfall shortfall = Shortfall::host;
  const Rule* rule = nullptr;  // Null if no rule names the host.
};

/// Words the refusal of a request that no allow rule matches. For a destination alone, the query has no method.
Decision refuse_unmatched(const Tool& tool, const Query& query, const NearestMiss& miss);

/// The same for one that the ceiling or a grant's scope does not allow. No rule of the tool's would help.
Decision refuse_out_of_bounds(const Tool& tool, const Bounds& bounds, const Query& query, const NearestMiss& miss);

/// "rule R applies only mon-fri UTC"
Error outside_hours(const Rule& rule);

/// "POST https://example.com/a", or "example.com:443" for a destination alone.
std::string describe(const Query& query);

/// Whether a rule can name this path, and so match it alone.
bool is_literal_pattern(std::string_view path);

/// Whether it is a raw connection to PostgreSQL's usual port.
bool is_for_postgres(const Query& query);

/// How deny rules and binding rules match: if any upstream might take the request so.
bool may_have_method(const Rule& rule, const Query& query);
bool may_have_path(const Rule& rule, const PathReadings& path);

/// Whether `test` holds for any method that the query's override fields name. Each field may be a list.
template <class Test>
bool any_override(const Query& query, Test test) {
  for (std::string_view rest : query.method_overrides) {
    while (!rest.empty()) {
      const std::string_view method = trim(take_until(rest, ','));
      if (!method.empty() && test(method)) return true;
    }
  }
  return false;
}

}  // namespace penstock::policy
