#include "proxy/server/settings/ca_source.hpp"

#include <algorithm>
#include <cstdlib>

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "certs/trust.hpp"
#include "policy/base/clock.hpp"
#include "policy/load/load.hpp"
#include "proxy/os/file.hpp"

namespace penstock::server {
namespace {

// As configs/penstock.service has them.
constexpr const char* service_directory = "/var/lib/penstock";
constexpr std::string_view service_policy = "/etc/penstock/policy.yaml";
constexpr std::array unit_files{"/usr/lib/systemd/system/penstock.service",
                                "/usr/local/lib/systemd/system/penstock.service",
                                "/etc/systemd/system/penstock.service"};

bool exists(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0;
}

bool has_own_ca() {
  const auto directory = state_directory();
  return directory && exists(certs::certificate_path_in(*directory));
}

bool is_for_the_service(const policy::Policy& policy) {
  if (policy.server.ca || ::secure_getenv("XDG_STATE_HOME") != nullptr) return false;
  const bool is_root = ::geteuid() == 0;
  if (policy.file != service_policy && !(is_root && policy.file == policy::built_in_file)) return false;
  if (exists(service_directory)) return is_root || !has_own_ca();
  return !has_own_ca() && std::ranges::any_of(unit_files, exists);
}

Result<std::string> signing_ca(const policy::Policy& policy) {
  if (!is_for_the_service(policy)) {
    const auto authority = open_ca(policy);
    if (!authority) return authority.error();
    return authority->pem();
  }
  constexpr std::size_t max_size = std::size_t{1} << 20U;
  Result<std::string> pem = read_file(certs::certificate_path_in(service_directory), max_size);
  if (pem) return pem;
  return Error{Reason::bad_configuration,
               fmt::format("this policy is the service's, but {}; start the service and run this as root, or set "
                           "XDG_STATE_HOME for a proxy that you start yourself",
                           pem.error().message)};
}

Result<std::string> with_also_trusted(std::string pem, const policy::Policy& policy) {
  for (const std::string& path : policy.server.also_trusted) {
    Result<std::string> longer = certs::with_authorities_of(std::move(pem), path);
    if (!longer) return Error{Reason::bad_configuration, "server.ca.also_trust: " + longer.error().message};
    pem = std::move(*longer);
  }
  return pem;
}

}  // namespace

Result<certs::CertificateAuthority> open_ca(const policy::Policy& policy) {
  if (const auto& files = policy.server.ca) {
    return certs::CertificateAuthority::load(files->cert, files->key, system_clock());
  }
  const auto directory = state_directory();
  if (!directory) return directory.error();
  return certs::CertificateAuthority::load_or_create(*directory, system_clock());
}

Result<certs::CertificateAuthority> reopen_ca(const policy::Policy& policy) {
  if (policy.server.ca || has_own_ca()) return open_ca(policy);
  return Error{Reason::bad_configuration,
               "ca.pem is missing from the state directory; restore it, or restart to have a new CA made"};
}

Status check_also_trusted(const policy::Policy& policy) {
  const Result<std::string> pem = with_also_trusted("", policy);
  return pem ? Status() : pem.error();
}

Result<std::string> ca_for_clients(const policy::Policy& policy) {
  const Result<std::string> pem = signing_ca(policy);
  return pem ? with_also_trusted(*pem, policy) : pem;
}

}  // namespace penstock::server
