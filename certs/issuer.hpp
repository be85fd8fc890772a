#pragma once

#include <string>
#include <vector>

#include "certs/x509.hpp"
#include "policy/base/host.hpp"

namespace penstock::certs {

/// A sandbox's clock may run behind ours.
inline constexpr std::chrono::days backdating{1};
inline constexpr std::chrono::days leaf_lifetime{7};
inline constexpr std::chrono::days renewal_age{3};

/// All that signing and serving a leaf needs. Immutable once read; shared by the CA, its cache and their leaves.
struct Issuer {
  /// Refuses a CA whose leaves clients would reject.
  static Result<Issuer> read(const std::string& cert_path, const std::string& key_path, Date now);
  /// The same for what was read or made elsewhere. The names are for messages.
  static Result<Issuer> assemble(std::vector<Certificate> certificates, Key key, const std::string& cert_path,
                                 const std::string& key_path, Date now);

  Result<Certificate> sign_leaf(const Host& host, Date now) const;

  std::vector<Certificate> certificates;  // Owns what `path` and `chain` point to.
  std::vector<X509*> path;                // The CA, its issuer, and so on.
  CertificateStack chain;                 // The path without a root: what is sent after a leaf.
  Key key;
  Key leaf_key;
  Date not_after = Date::max();  // The earliest on the path.
  std::string pem;
  std::string warning;
};

}  // namespace penstock::certs
