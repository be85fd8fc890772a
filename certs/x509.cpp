#include "certs/x509.hpp"

#include <array>
#include <ctime>

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "proxy/os/file.hpp"

namespace penstock::certs {
namespace {

using Bio = Owned<BIO, BIO_free>;
using Octets = Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free>;

constexpr std::size_t max_pem_size = std::size_t{1} << 20;
constexpr int serial_bits = 127;

// OpenSSL wipes a memory BIO when it is freed, so this leaves no copy of a key behind.
Result<Bio> read_pem(const std::string& path) {
  auto text = read_file(path, max_pem_size);
  if (!text) return text.error();
  ERR_clear_error();
  Bio bio(BIO_new(BIO_s_mem()));
  const bool copied = bio && BIO_write(bio.get(), text->data(), static_cast<int>(text->size())) >= 0 &&
                      BIO_set_mem_eof_return(bio.get(), 0) == 1;
  OPENSSL_cleanse(text->data(), text->size());
  if (!copied) return openssl_error("read " + path);
  return bio;
}

std::string text_of(const Bio& bio) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &data);
  return {data, static_cast<std::size_t>(size)};
}

// Without a callback, OpenSSL would prompt on the terminal.
int decline_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* asked) {
  *static_cast<bool*>(asked) = true;
  return -1;
}

bool set_serial(X509* certificate) {
  const Owned<BIGNUM, BN_free> serial(BN_new());
  return serial && BN_rand(serial.get(), serial_bits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
         BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr;
}

bool add_name_part(X509_NAME* name, int nid, std::string_view text) {
  return X509_NAME_add_entry_by_NID(name, nid, MBSTRING_ASC, reinterpret_cast<const unsigned char*>(text.data()),
                                    static_cast<int>(text.size()), -1, 0) == 1;
}

bool set_subject(X509* certificate, std::string_view common_name) {
  const Owned<X509_NAME, X509_NAME_free> name(X509_NAME_new());
  return name && add_name_part(name.get(), NID_organizationName, "penstock") &&
         (common_name.size() > ub_common_name || add_name_part(name.get(), NID_commonName, common_name)) &&
         X509_set_subject_name(certificate, name.get()) == 1;
}

bool set_validity(X509* certificate, const Blueprint& blueprint) {
  return ASN1_TIME_set(X509_getm_notBefore(certificate), blueprint.not_before.time_since_epoch().count()) &&
         ASN1_TIME_set(X509_getm_notAfter(certificate), blueprint.not_after.time_since_epoch().count());
}

// X509_set_pubkey would search OpenSSL's encoders and decoders, which costs more than all the rest of a certificate.
bool set_p256_key(X509* certificate, EVP_PKEY* key) {
  unsigned char* point = nullptr;
  const auto size = static_cast<int>(EVP_PKEY_get1_encoded_public_key(key, &point));
  if (size > 0 && X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate), OBJ_nid2obj(NID_X9_62_id_ecPublicKey),
                                         V_ASN1_OBJECT, OBJ_nid2obj(NID_X9_62_prime256v1), point, size) == 1) {
    return true;
  }
  OPENSSL_free(point);
  return false;
}

// It keeps its encoding, which a draft would work out again for each handshake, and has its key in usable form.
Certificate parsed_copy(const X509* draft) {
  unsigned char* encoded = nullptr;
  const int size = i2d_X509(draft, &encoded);
  const unsigned char* unread = encoded;
  Certificate copy(size > 0 ? d2i_X509(nullptr, &unread, size) : nullptr);
  OPENSSL_free(encoded);
  return copy;
}

// The identifier that a certificate states, else the one that RFC 5280 4.2.1.2 derives from its key.
Octets key_identifier(const X509* certificate) {
  Octets id(
      static_cast<ASN1_OCTET_STRING*>(X509_get_ext_d2i(certificate, NID_subject_key_identifier, nullptr, nullptr)));
  if (id) return id;
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  id.reset(ASN1_OCTET_STRING_new());
  const bool derived = id && X509_pubkey_digest(certificate, EVP_sha1(), digest.data(), &size) == 1 &&
                       ASN1_OCTET_STRING_set(id.get(), digest.data(), static_cast<int>(size)) == 1;
  return derived ? std::move(id) : nullptr;
}

bool add_key_identifiers(X509* certificate, const X509* issuer) {
  const Octets subject_id = key_identifier(certificate);
  const Owned<AUTHORITY_KEYID, AUTHORITY_KEYID_free> authority_id(AUTHORITY_KEYID_new());
  if (!subject_id || !authority_id) return false;
  authority_id->keyid = key_identifier(issuer).release();
  return authority_id->keyid != nullptr &&
         X509_add1_ext_i2d(certificate, NID_subject_key_identifier, subject_id.get(), 0, X509V3_ADD_DEFAULT) == 1 &&
         X509_add1_ext_i2d(certificate, NID_authority_key_identifier, authority_id.get(), 0, X509V3_ADD_DEFAULT) == 1;
}

bool add_extensions(X509* certificate, std::span<const Extension> extensions) {
  for (const auto& [nid, value] : extensions) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_nconf_nid(nullptr, nullptr, nid, value.c_str()));
    if (!extension || X509_add_ext(certificate, extension.get(), -1) != 1) return false;
  }
  return true;
}

const EVP_MD* digest_for(const EVP_PKEY* key) {
  if (EVP_PKEY_is_a(key, "ED25519") || EVP_PKEY_is_a(key, "ED448")) return nullptr;
  if (!EVP_PKEY_is_a(key, "EC") || EVP_PKEY_get_bits(key) <= 256) return EVP_sha256();
  return EVP_PKEY_get_bits(key) <= 384 ? EVP_sha384() : EVP_sha512();
}

}  // namespace

Date date_of(const ASN1_TIME* time) {
  std::tm parts{};
  return ASN1_TIME_to_tm(time, &parts) == 1 ? Date(std::chrono::seconds(::timegm(&parts))) : Date();
}

std::string describe(Date date) {
  const std::time_t seconds = date.time_since_epoch().count();
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T UTC", ::gmtime_r(&seconds, &parts))};
}

Error openssl_error(std::string_view action) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return {Reason::bad_configuration, fmt::format("cannot {}: {}", action, reason ? reason : "OpenSSL gave no reason")};
}

Result<std::vector<Certificate>> read_certificates(const std::string& path) {
  const auto bio = read_pem(path);
  if (!bio) return bio.error();
  std::vector<Certificate> certificates;
  bool asked = false;
  while (Certificate next{PEM_read_bio_X509(bio->get(), nullptr, decline_passphrase, &asked)}) {
    certificates.push_back(std::move(next));
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return openssl_error("read a damaged certificate in " + path);
  }
  ERR_clear_error();
  if (!certificates.empty()) return certificates;
  return Error{Reason::bad_configuration, fmt::format("{0} holds no PEM certificate; if it is DER, convert it with "
                                                      "`openssl x509 -inform DER -in {0} -out NEW.pem`",
                                                      path)};
}

Result<Key> read_key(const std::string& path) {
  const auto bio = read_pem(path);
  if (!bio) return bio.error();
  bool encrypted = false;
  Key key(PEM_read_bio_PrivateKey(bio->get(), nullptr, decline_passphrase, &encrypted));
  ERR_clear_error();
  if (key) return key;
  return Error{Reason::bad_configuration,
               fmt::format("{0} {1} with `openssl pkey -in {0} -out NEW.key`", path,
                           encrypted ? "is encrypted; remove the passphrase"
                                     : "holds no PEM private key; if it is DER, convert it")};
}

Result<std::string> to_pem(std::span<const Certificate> certificates) {
  const Bio bio(BIO_new(BIO_s_mem()));
  bool written = bio != nullptr;
  for (const auto& certificate : certificates) written = written && PEM_write_bio_X509(bio.get(), certificate.get());
  if (!written) return openssl_error("encode a certificate");
  return text_of(bio);
}

Result<std::string> to_pem(const Key& key) {
  const Bio bio(BIO_new(BIO_s_mem()));
  if (!bio || PEM_write_bio_PrivateKey(bio.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) != 1) {
    return openssl_error("encode a key");
  }
  return text_of(bio);
}

Result<Key> generate_key() {
  Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  if (!key) return openssl_error("generate a key");
  return key;
}

Result<Certificate> issue(const Blueprint& blueprint, EVP_PKEY* subject_key, X509* issuer, EVP_PKEY* issuer_key) {
  ERR_clear_error();
  const Certificate owner(X509_new());
  X509* const draft = owner.get();
  if (issuer == nullptr) issuer = draft;
  const bool is_signed = draft != nullptr && X509_set_version(draft, X509_VERSION_3) == 1 && set_serial(draft) &&
                         set_subject(draft, blueprint.common_name) &&
                         X509_set_issuer_name(draft, X509_get_subject_name(issuer)) == 1 &&
                         set_validity(draft, blueprint) && set_p256_key(draft, subject_key) &&
                         add_extensions(draft, blueprint.extensions) && add_key_identifiers(draft, issuer) &&
                         X509_sign(draft, issuer_key, digest_for(issuer_key)) > 0;
  Certificate certificate = is_signed ? parsed_copy(draft) : nullptr;
  if (!certificate) return openssl_error("sign a certificate");
  return certificate;
}

}  // namespace penstock::certs
