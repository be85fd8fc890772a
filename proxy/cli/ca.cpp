#include <fmt/format.h>

#include "certs/authority.hpp"
#include "certs/trust.hpp"
#include "policy/load/load.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/os/file.hpp"
#include "proxy/server/settings/ca_source.hpp"

namespace penstock::cli {
namespace {

Exit create_ca(const std::string& directory, bool as_json) {
  const auto authority = certs::CertificateAuthority::create_in(directory, system_clock());
  if (!authority) return fail(authority.error().message);
  const std::string cert = certs::certificate_path_in(directory);
  const std::string key = certs::key_path_in(directory);
  if (as_json) {
    print_json({{"certificate", authority->pem()}, {"cert", cert}, {"key", key}});
  } else {
    fmt::print("made {} and {}\n", cert, key);
  }
  return Exit::yes;
}

}  // namespace

Exit ca(const Options& options) {
  if (options.new_ca) return create_ca(*options.new_ca, options.json);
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
