#include "proxy/server/serve.hpp"

#include <utility>

#include "policy/lint/warnings.hpp"
#include "policy/load/chosen_file.hpp"
#include "policy/load/load.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/sandbox/privileges.hpp"

namespace penstock::cli {
namespace {

Status confine() {
  if (Status dropped = sandbox::keep_only_file_access(); !dropped) return dropped;
  // No promise rests on the filter, and some emulators and container runtimes have no seccomp.
  if (const Status filtered = sandbox::filter_server_calls(); !filtered) warn(filtered.error().message);
  return {};
}

}  // namespace

Exit serve(const Options& options) {
  const std::optional<std::string> path = policy::chosen_file(options.policy);
  // Before the load, so that no edit falls between the two.
  server::PolicyFile file(path.value_or(std::string(policy::built_in_file)), system_clock());
  auto policy = file.load_first();
  if (!policy) return fail(policy.error().message);
  for (const policy::Warning& warning : policy::find_warnings(*policy)) warn(warning);
  for (const policy::Warning& warning : policy::find_matches_only_for_run(*policy)) warn(warning);
  const Status served = server::serve(std::move(*policy), file, options.take_over, confine);
  return served ? Exit::yes : fail(served.error().message);
}

}  // namespace penstock::cli
