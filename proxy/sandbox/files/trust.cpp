#include "proxy/sandbox/files/trust.hpp"

#include <filesystem>

#include "certs/keystore.hpp"
#include "certs/nss_database.hpp"
#include "certs/trust.hpp"
#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"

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
void add_nss_database(View& view, const std::string& database, const policy::Machine& machine) {
  const std::string home = real_path(machine.path_variable("HOME"));
  if (home.empty()) return;
  const std::string directory = resolve(home + "/.pki/nssdb").path;
  // The user may have asked for the real one.
  if (const auto& [path, place] = view.deciding(directory); place.rank >= Rank::user && !is_within(home, path)) return;
  // In a real home, only what exists can be mounted over. Chromium would make this directory itself.
  if (view.is_writable(directory)) static_cast<void>(make_private_directory(directory));
  view.places().insert_or_assign(directory, Place{Access::temporary});
  view.set(directory + "/cert9.db", {Access::replaced, Rank::built_in, database});
}

}  // namespace

Result<TrustStores> TrustStores::make(std::string_view ca_pem) {
  std::string bundle = certs::trust_bundle_pem(ca_pem);
  Result<std::string> java = certs::java_keystore(bundle);
  if (!java) return java.error();
  Result<std::string> nss = certs::nss_database(ca_pem);
  if (!nss) return nss.error();
  return TrustStores{std::move(bundle), std::move(*java), std::move(*nss)};
}

Result<std::string> add_trust_stores(View& view, const TrustStores& stores, const policy::Machine& machine) {
  view.replace(java_keystores(machine), stores.java);
  add_nss_database(view, stores.nss, machine);
  const std::set<std::string> bundles =
      view.replace({certs::system_bundle_paths.begin(), certs::system_bundle_paths.end()}, stores.bundle);
  if (!bundles.empty()) return *bundles.begin();
  return Error{Reason::bad_configuration, "this system has no CA bundle; install the package ca-certificates"};
}

}  // namespace penstock::sandbox
