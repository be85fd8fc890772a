#include "proxy/server/serve.hpp"

#include <utility>

#include "policy/loader/load.hpp"
#include "policy/warnings.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"

namespace penstock::cli {

Exit serve(const Options& options) {
  auto policy = policy::load_chosen(options.policy);
  if (!policy) return fail(policy.error().message);
  for (const policy::Warning& warning : policy::find_warnings(*policy)) warn(warning);
  const Status served = server::serve(std::move(*policy));
  return served ? Exit::yes : fail(served.error().message);
}

}  // namespace penstock::cli
