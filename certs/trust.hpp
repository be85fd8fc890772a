#pragma once

#include <array>
#include <string>
#include <string_view>

#include "policy/base/error.hpp"

namespace penstock::certs {

/// Where distributions keep their roots.
inline constexpr std::array system_bundle_paths{
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Alpine, Arch
    "/etc/pki/tls/certs/ca-bundle.crt",                   // Fedora
    "/etc/ssl/ca-bundle.pem",                             // SUSE
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // The file behind Fedora's link
};

/// The roots that this machine trusts: $SSL_CERT_FILE, else the distribution's bundle. Empty if it has none.
std::string system_roots_pem();

/// `pem`, and then those certificates of a file that it lacks. Nothing else is copied, so a key stays behind. Fails
/// unless the file has certificates, and all are CAs'.
Result<std::string> with_authorities_of(std::string pem, const std::string& path);

/// The system's roots and then `ca_pem`, for variables such as SSL_CERT_FILE that replace a client's roots.
std::string trust_bundle_pem(std::string_view ca_pem);

}  // namespace penstock::certs
