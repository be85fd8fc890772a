#include "proxy/audit/read/suggest.hpp"

#include <fmt/format.h>

#include "proxy/cli/audit/input.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"

namespace penstock::cli {

Exit audit_suggest(const Options& options) {
  const Result<reports::Filter> filter = filter_of(options.audit);
  if (!filter) return fail(filter.error().message);
  AuditInput input(options.audit);
  const Result<std::string> policy = reports::suggest(input.logs(), *filter, options.audit.refused);
  input.clear_progress();
  if (!policy) return fail(policy.error().message);
  options.json ? print_json({{"policy", *policy}}) : fmt::print("{}", *policy);
  return Exit::yes;
}

}  // namespace penstock::cli
