#include "policy/base/secret.hpp"

#include <openssl/crypto.h>

namespace penstock {

Secret::Secret(std::string_view bytes) : bytes_(bytes.begin(), bytes.end()) {}

Secret& Secret::operator=(Secret other) noexcept {
  bytes_.swap(other.bytes_);
  return *this;
}

Secret::~Secret() {
  if (!bytes_.empty()) OPENSSL_cleanse(bytes_.data(), bytes_.size());
}

bool Secret::matches(std::string_view candidate) const {
  return candidate.size() == bytes_.size() && CRYPTO_memcmp(candidate.data(), bytes_.data(), bytes_.size()) == 0;
}

}  // namespace penstock
