#include "proxy/sandbox/files/trust.hpp"

#include <filesystem>

#include "certs/keystore.hpp"
#include "certs/nss_database.hpp"
#include "certs/trust.hpp"
#include "policy/types/file.hpp"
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

// Chromium reads the user's NSS database. The command gets a new one, since the user's may hold client keys.
Status trust_in_chromium(View& view, std::string_view ca_pem, const policy::Machine& machine) {
  const std::string home = machine.path_variable("HOME");
  if (real_path(home).empty()) return {};
  const std::string directory = resolve(home + "/.pki/nssdb").path;
  // In a real home, only what exists can be mounted over. Chromium would make this directory itself.
  if (view.is_writable(real_path(home))) static_cast<void>(make_private_directory(directory));
  if (view.deciding(directory).second.rank >= Rank::user && view.deciding(directory).first != real_path(home))
    return {};
  Result<std::string> database = certs::nss_database(ca_pem);
  if (!database) return database.error();
  view.places().insert_or_assign(directory, Place{Access::temporary});
  view.set(directory + "/cert9.db", {Access::replaced, Rank::built_in, std::move(*database)});
  return {};
}

}  // namespace

Result<std::string> trust_ca(View& view, std::string_view ca_pem, const policy::Machine& machine) {
  const std::string bundle = certs::trust_bundle_pem(ca_pem);
  const Result<std::string> keystore = certs::java_keystore(bundle);
  if (!keystore) return keystore.error();
  view.replace(java_keystores(machine), *keystore);
  if (Status trusted = trust_in_chromium(view, ca_pem, machine); !trusted) return trusted.error();
  const std::set<std::string> bundles =
      view.replace({certs::system_bundle_paths.begin(), certs::system_bundle_paths.end()}, bundle);
  if (!bundles.empty()) return *bundles.begin();
  return Error{Reason::bad_configuration, "this system has no CA bundle; install the package ca-certificates"};
}

}  // namespace penstock::sandbox
