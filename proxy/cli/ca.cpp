#include <fmt/format.h>

#include "certs/trust.hpp"
#include "policy/load/load.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/os/file.hpp"
#include "proxy/server/settings/ca_source.hpp"

namespace penstock::cli {

Exit ca(const Options& options) {
  const auto policy = policy::load_chosen(options.policy);
  if (!policy) return fail(policy.error().message);
  const auto pem = server::ca_for_clients(*policy);
  if (!pem) return fail(pem.error().message);
  if (options.bundle) {
    const auto written = replace_file(*options.bundle, certs::trust_bundle_pem(*pem), 0644);
    if (!written) return fail(written.error().message);
  }

  if (options.json) {
    print_json({{"certificate", *pem}});
  } else {
    fmt::print("{}", *pem);
  }
  return Exit::yes;
}

}  // namespace penstock::cli
