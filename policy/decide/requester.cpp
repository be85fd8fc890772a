#include "policy/decide/requester.hpp"

#include "policy/rules/schedule.hpp"

namespace penstock::policy {

bool Requester::includes_now(const Rule& rule) const { return time && rule.when->includes(*time); }

}  // namespace penstock::policy
