#include "certs/keystore.hpp"

#include <array>
#include <cstdint>

#include <openssl/sha.h>

#include "certs/x509.hpp"
#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"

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
  constexpr std::string_view begin = "-----BEGIN CERTIFICATE-----";
  std::string entries;
  std::uint32_t count = 0;
  // They are not parsed, which would take 50 ms. One that is damaged is passed over.
  for (auto start = certificates_pem.find(begin); start != std::string_view::npos;
       start = certificates_pem.find(begin)) {
    certificates_pem.remove_prefix(start + begin.size());
    std::string encoded;
    for (std::string_view lines = take_until(certificates_pem, '-'); !lines.empty();)
      encoded += trim(take_until(lines, '\n'));
    const std::optional<std::string> der = base64_decode(encoded);
    if (!der) continue;
    append_number(entries, trusted_certificate, 4);
    append_counted(entries, "root-" + std::to_string(++count), 2);
    append_number(entries, 0, 8);  // When it was added.
    append_counted(entries, "X.509", 2);
    append_counted(entries, *der, 4);
  }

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
