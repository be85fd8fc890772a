#include "certs/leaf.hpp"

#include <algorithm>

#include <openssl/ssl.h>

#include "certs/issuer.hpp"

namespace penstock::certs {

Result<Leaf> Leaf::mint(std::shared_ptr<const Issuer> issuer, const Host& host, WallTime now) {
  const Date date = date_of(now);
  auto certificate = issuer->sign_leaf(host, date);
  if (!certificate) return certificate.error();

  Leaf leaf;
  leaf.fresh_from_ = date - backdating;
  leaf.fresh_until_ = std::min<Date>(date + renewal_age, issuer->not_after);
  leaf.certificate_ = std::move(*certificate);
  leaf.issuer_ = std::move(issuer);
  return leaf;
}

bool Leaf::install(SSL* connection) const {
  // Even an empty chain is worth passing: with none, OpenSSL would search for one on each handshake.
  return SSL_use_cert_and_key(connection, certificate_.get(), issuer_->leaf_key.get(), issuer_->chain.get(), 1) == 1;
}

}  // namespace penstock::certs
