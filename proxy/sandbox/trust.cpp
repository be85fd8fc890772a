#include "proxy/sandbox/trust.hpp"

#include <filesystem>

#include "certs/keystore.hpp"
#include "certs/trust.hpp"
#include "policy/types/text.hpp"

namespace penstock::sandbox {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> java_keystores(const policy::Machine& machine) {
  std::vector<fs::path> homes{machine.path_variable("JAVA_HOME")};
  const std::string search_path = machine.variable("PATH");
  for (std::string_view rest = search_path; !rest.empty();) {
    std::error_code ignored;
    homes.push_back(fs::canonical(fs::path(take_until(rest, ':')) / "java", ignored).parent_path().parent_path());
  }
  const fs::path user = machine.path_variable("HOME");
  for (const fs::path& shelf :
       {fs::path("/usr/lib/jvm"), user / ".sdkman/candidates/java", user / ".gradle/jdks", user / ".jdks"}) {
    std::error_code error;
    for (fs::directory_iterator entry(shelf, error), end; !error && entry != end; entry.increment(error)) {
      homes.push_back(entry->path());
    }
  }

  std::vector<std::string> keystores{"/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"};
  for (const fs::path& home : homes) {
    if (!home.is_absolute()) continue;
    for (const char* place : {"lib/security/cacerts", "jre/lib/security/cacerts"}) keystores.push_back(home / place);
  }
  return keystores;
}

}  // namespace

Result<std::string> trust_ca(Layout& layout, std::string_view ca_pem, const policy::Machine& machine) {
  std::string bundle = certs::trust_bundle_pem(ca_pem);
  Result<std::string> keystore = certs::java_keystore(bundle);
  if (!keystore) return keystore.error();
  layout.replace(java_keystores(machine), std::move(*keystore));
  const std::set<std::string> bundles =
      layout.replace({certs::system_bundle_paths.begin(), certs::system_bundle_paths.end()}, std::move(bundle));
  if (!bundles.empty()) return *bundles.begin();
  return Error{Reason::bad_configuration, "this system has no CA bundle; install the package ca-certificates"};
}

}  // namespace penstock::sandbox
