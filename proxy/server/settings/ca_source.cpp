#include "proxy/server/settings/ca_source.hpp"

#include "policy/base/clock.hpp"
#include "proxy/os/file.hpp"

namespace penstock::server {

Result<certs::CertificateAuthority> open_ca(const policy::Policy& policy) {
  if (const auto& files = policy.server.ca) {
    return certs::CertificateAuthority::load(files->cert, files->key, system_clock());
  }
  const auto directory = state_directory();
  if (!directory) return directory.error();
  return certs::CertificateAuthority::load_or_create(*directory, system_clock());
}

}  // namespace penstock::server
