#include "proxy/credentials/sources/signing_key.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include "policy/base/encoding.hpp"
#include "policy/base/json.hpp"
#include "proxy/credentials/secret_reader.hpp"

namespace penstock::credentials {
namespace {

constexpr int min_rsa_bits = 2048;  // RFC 7518 3.3.
constexpr int p256_size = 32;

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string big_endian(const BIGNUM* number, int min_size) {
  const int size = std::max(min_size, BN_num_bytes(number));
  std::string bytes(static_cast<std::size_t>(size), '\0');
  BN_bn2binpad(number, bytes_of(bytes), size);
  return bytes;
}

std::string parameter_of(const EVP_PKEY* key, const char* name, int min_size = 0) {
  BIGNUM* number = nullptr;
  if (EVP_PKEY_get_bn_param(key, name, &number) != 1) return {};
  const std::unique_ptr<BIGNUM, decltype(&BN_free)> owner(number, BN_free);
  return base64url(big_endian(number, min_size));
}

bool is_p256(const EVP_PKEY* key) {
  std::array<char, 64> group{};
  return EVP_PKEY_get_group_name(key, group.data(), group.size(), nullptr) == 1 &&
         std::string_view(group.data()) == SN_X9_62_prime256v1;
}

/// OpenSSL gives DER, and JWS wants the two numbers side by side.
std::string without_der(std::string der) {
  const unsigned char* at = bytes_of(der);
  const std::unique_ptr<ECDSA_SIG, decltype(&ECDSA_SIG_free)> pair(
      d2i_ECDSA_SIG(nullptr, &at, static_cast<long>(der.size())), ECDSA_SIG_free);
  if (!pair) return {};
  return big_endian(ECDSA_SIG_get0_r(pair.get()), p256_size) + big_endian(ECDSA_SIG_get0_s(pair.get()), p256_size);
}

}  // namespace

std::string base64url(std::string_view bytes) {
  std::string text = base64_encode(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

Result<SigningKey> SigningKey::parse(std::string_view pem, std::string_view origin) {
  const auto unusable = [&](std::string_view why) {
    ERR_clear_error();
    return source_error(fmt::format("{} {}", origin, why));
  };
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                        BIO_free);
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };  // Or OpenSSL would ask at the terminal.
  EVP_PKEY* key = input ? PEM_read_bio_PrivateKey(input.get(), nullptr, no_passphrase, nullptr) : nullptr;
  if (key == nullptr) return unusable("does not hold a PEM private key without a passphrase");

  SigningKey parsed;
  parsed.key_.reset(key, EVP_PKEY_free);
  parsed.rsa_ = EVP_PKEY_is_a(key, "RSA") == 1;
  if (parsed.rsa_ && EVP_PKEY_get_bits(key) >= min_rsa_bits) {
    parsed.public_members_ = to_json({{"e", parameter_of(key, OSSL_PKEY_PARAM_RSA_E)},
                                      {"kty", "RSA"},
                                      {"n", parameter_of(key, OSSL_PKEY_PARAM_RSA_N)}});
  } else if (is_p256(key)) {
    parsed.public_members_ = to_json({{"crv", "P-256"},
                                      {"kty", "EC"},
                                      {"x", parameter_of(key, OSSL_PKEY_PARAM_EC_PUB_X, p256_size)},
                                      {"y", parameter_of(key, OSSL_PKEY_PARAM_EC_PUB_Y, p256_size)}});
  } else {
    return unusable("must hold a P-256 key, or an RSA key of at least 2048 bits");
  }
  return parsed;
}

Result<SigningKey> SigningKey::read(Context& context, const policy::SecretRef& reference) {
  const Result<Secret> pem = context.read(reference);
  if (!pem) return pem.error();
  return parse(pem->reveal(), describe(reference));
}

std::string SigningKey::id() const {
  std::string members = public_members_;
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(bytes_of(members), members.size(), bytes_of(digest));
  return base64url(digest);
}

std::string SigningKey::jwk() const {
  boost::json::object jwk{{"kid", id()}, {"use", "sig"}, {"alg", algorithm()}};
  for (const auto& member : stored_object(public_members_)) jwk[member.key()] = member.value();
  return to_json(jwk);
}

Result<Secret> SigningKey::sign(std::string_view claims, std::string_view key_id) const {
  boost::json::object header{{"alg", algorithm()}, {"typ", "JWT"}};
  if (!key_id.empty()) header["kid"] = key_id;
  std::string token = base64url(to_json(header)) + '.' + base64url(claims);

  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  auto size = static_cast<std::size_t>(EVP_PKEY_get_size(key_.get()));
  std::string signature(size, '\0');
  const bool made = context && EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key_.get()) == 1 &&
                    EVP_DigestSign(context.get(), bytes_of(signature), &size, bytes_of(token), token.size()) == 1;
  signature.resize(made ? size : 0);
  if (!rsa_) signature = without_der(std::move(signature));
  if (signature.empty()) {
    ERR_clear_error();
    return source_error("OpenSSL could not sign with the key");
  }
  token.append(".").append(base64url(signature));
  return seal(std::move(token));
}

Result<std::string> new_token_id() {
  std::string bytes(16, '\0');
  if (RAND_bytes(bytes_of(bytes), static_cast<int>(bytes.size())) == 1) return hex_encode(bytes);
  return source_error("the system gave no random bytes");
}

}  // namespace penstock::credentials
