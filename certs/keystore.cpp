#include "certs/keystore.hpp"

#include <array>
#include <cstdint>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include "certs/x509.hpp"

namespace penstock::certs {
namespace {

constexpr std::uint32_t magic = 0xfeedfeed;
constexpr std::uint32_t version = 2;
constexpr std::uint32_t trusted_certificate = 2;

void append_number(std::string& out, std::uint64_t number, unsigned bytes) {
  while (bytes-- > 0) out.push_back(static_cast<char>(number >> (8 * bytes)));
}

void append_counted(std::string& out, std::string_view bytes, unsigned count_bytes) {
  append_number(out, bytes.size(), count_bytes);
  out += bytes;
}

}  // namespace

Result<std::string> java_keystore(std::string_view certificates_pem) {
  const Owned<BIO, BIO_free> input(BIO_new_mem_buf(certificates_pem.data(), static_cast<int>(certificates_pem.size())));
  if (!input) return openssl_error("read the certificates");
  std::string entries;
  std::uint32_t count = 0;
  unsigned char* der = nullptr;
  // They are not parsed, which would take 50 ms. One that is damaged is passed over.
  for (long size = 0; BIO_eof(input.get()) == 0;) {
    if (PEM_bytes_read_bio(&der, &size, nullptr, PEM_STRING_X509, input.get(), nullptr, nullptr) != 1) continue;
    append_number(entries, trusted_certificate, 4);
    append_counted(entries, "root-" + std::to_string(++count), 2);
    append_number(entries, 0, 8);  // When it was added.
    append_counted(entries, "X.509", 2);
    append_counted(entries, {reinterpret_cast<const char*>(der), static_cast<std::size_t>(size)}, 4);
    OPENSSL_free(der);
  }
  ERR_clear_error();

  std::string store;
  for (const std::uint32_t number : {magic, version, count}) append_number(store, number, 4);
  store += entries;

  // The format's checksum covers the password in UTF-16, a fixed phrase and the store.
  std::string summed;
  for (const char letter : std::string_view("changeit")) summed += {'\0', letter};
  summed.append("Mighty Aphrodite").append(store);
  std::array<unsigned char, SHA_DIGEST_LENGTH> sum{};
  if (EVP_Digest(summed.data(), summed.size(), sum.data(), nullptr, EVP_sha1(), nullptr) != 1) {
    return openssl_error("make a Java keystore");
  }
  return store.append(sum.begin(), sum.end());
}

}  // namespace penstock::certs
