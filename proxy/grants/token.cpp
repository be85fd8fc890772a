#include "proxy/grants/token.hpp"

#include <algorithm>
#include <cstdlib>

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include "policy/base/encoding.hpp"

namespace penstock::grants {
namespace {

constexpr std::string_view prefix = "psgrant_";
constexpr std::size_t random_size = 32;

void randomise(void* bytes, int size) {
  // Without randomness no TLS connection would be safe either.
  if (RAND_bytes(static_cast<unsigned char*>(bytes), size) != 1) std::abort();
}

}  // namespace

Secret make_token() {
  std::array<char, random_size> random{};
  std::array<char, prefix.size() + 2 * random_size> text{};
  randomise(random.data(), random.size());
  write_hex({random.data(), random.size()}, std::ranges::copy(prefix, text.data()).out);
  Secret token({text.data(), text.size()});
  OPENSSL_cleanse(random.data(), random.size());
  OPENSSL_cleanse(text.data(), text.size());
  return token;
}

std::uint64_t random_number() {
  std::uint64_t number = 0;
  randomise(&number, sizeof number);
  return number;
}

bool looks_like_token(std::string_view text) { return text.starts_with(prefix); }

Secret scanned_half(const Secret& token) { return Secret(token.reveal().substr(prefix.size() + random_size)); }

Digest Digest::of(std::string_view token) {
  Digest digest;
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(),
         reinterpret_cast<unsigned char*>(digest.bytes.data()));
  return digest;
}

bool Digest::operator==(const Digest& other) const {
  return CRYPTO_memcmp(bytes.data(), other.bytes.data(), bytes.size()) == 0;
}

}  // namespace penstock::grants
