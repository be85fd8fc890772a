#pragma once

#include <memory>
#include <string>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"

namespace penstock::certs {

struct Issuer;

/// A CA that has been checked to be able to sign leaves that clients accept. Immutable and cheap to copy;
/// safe on any thread.
class CertificateAuthority {
 public:
  /// An operator's CA, in PEM. The certificate file may also hold the chain above the CA; both paths may be one file.
  static Result<CertificateAuthority> load(const std::string& cert_path, const std::string& key_path,
                                           const Clock& clock);
  /// The CA kept as ca.pem and ca.key in `directory`. The first caller makes it, however many processes start at once.
  /// In its last year it is renewed, with the same key and name.
  static Result<CertificateAuthority> load_or_create(const std::string& directory, const Clock& clock);
  /// Makes such a pair in `directory`. Fails if either file is there.
  static Result<CertificateAuthority> create_in(const std::string& directory, const Clock& clock);
  /// A new CA whose key never leaves this process.
  static Result<CertificateAuthority> create_in_memory(const Clock& clock);

  /// What a client must trust: the CA's certificate and its chain, never a key.
  const std::string& pem() const;
  std::chrono::sys_seconds not_after() const;
  /// For the operator, when the CA has just been renewed or only lenient clients will accept it. Usually empty.
  const std::string& warning() const;

 private:
  friend class LeafCache;

  explicit CertificateAuthority(std::shared_ptr<const Issuer> issuer) : issuer_(std::move(issuer)) {}

  std::shared_ptr<const Issuer> issuer_;
};

/// Where load_or_create() keeps the two files.
std::string certificate_path_in(const std::string& directory);
std::string key_path_in(const std::string& directory);

}  // namespace penstock::certs
