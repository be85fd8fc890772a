#include "proxy/tls/client_identity.hpp"

#include <algorithm>
#include <ctime>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "policy/base/encoding.hpp"
#include "policy/base/formats.hpp"

namespace penstock::net {
namespace {

using Text = std::unique_ptr<BIO, decltype(&BIO_free)>;

Text reader_of(std::string_view pem) { return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free}; }

// OpenSSL would otherwise ask at the terminal.
int no_passphrase(char* /*into*/, int /*size*/, int /*writing*/, void* /*argument*/) { return -1; }

WallTime time_of(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  // The year 9999 stands for no end, and is past what a WallTime holds.
  constexpr std::time_t latest = 7'000'000'000;
  return std::chrono::system_clock::from_time_t(std::clamp<std::time_t>(::timegm(&parts), 0, latest));
}

Error unusable(std::string why) {
  ERR_clear_error();
  return {Reason::credential_unavailable, std::move(why)};
}

}  // namespace

struct ClientIdentity::Parts {
  ~Parts() {
    X509_free(certificate);
    sk_X509_pop_free(issuers, X509_free);
    EVP_PKEY_free(key);
  }

  X509* certificate = nullptr;
  STACK_OF(X509) * issuers = sk_X509_new_null();
  EVP_PKEY* key = nullptr;
};

ClientIdentity::ClientIdentity() : parts_(std::make_unique<Parts>()) {}
ClientIdentity::~ClientIdentity() = default;

Result<std::shared_ptr<const ClientIdentity>> ClientIdentity::load(std::string_view chain, const Secret& key,
                                                                   WallTime now) {
  const std::shared_ptr<ClientIdentity> identity(new ClientIdentity);
  Parts& parts = *identity->parts_;
  const Text certificates = reader_of(chain);
  const auto next = [&] { return PEM_read_bio_X509(certificates.get(), nullptr, no_passphrase, nullptr); };
  parts.certificate = next();
  if (parts.certificate == nullptr) return unusable("`cert` holds no PEM certificate");
  while (X509* issuer = next()) sk_X509_push(parts.issuers, issuer);
  parts.key = PEM_read_bio_PrivateKey(reader_of(key.reveal()).get(), nullptr, no_passphrase, nullptr);
  if (parts.key == nullptr) return unusable("`key` holds no PEM private key, or one that needs a passphrase");
  if (X509_check_private_key(parts.certificate, parts.key) != 1)
    return unusable("the key does not match the certificate");

  identity->not_after_ = time_of(X509_get0_notAfter(parts.certificate));
  if (identity->not_after_ <= now)
    return unusable("the certificate expired at " + format_iso_time(identity->not_after_));
  // An issuer's clock may be a little ahead.
  if (const WallTime from = time_of(X509_get0_notBefore(parts.certificate)); from > now + std::chrono::minutes(5)) {
    return unusable("the certificate is not valid until " + format_iso_time(from));
  }
  identity->digest_ = short_digest(chain);
  ERR_clear_error();
  return std::shared_ptr<const ClientIdentity>(identity);
}

bool ClientIdentity::install(ssl_st* ssl) const {
  return SSL_use_cert_and_key(ssl, parts_->certificate, parts_->key, parts_->issuers, 1) == 1;
}

}  // namespace penstock::net
