#include "proxy/audit/write/line_hash.hpp"

#include <cstdlib>
#include <string>

#include <openssl/core_names.h>
#include <openssl/evp.h>

#include "policy/base/encoding.hpp"

namespace penstock::audit {
namespace {

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

}  // namespace

LineHasher::LineHasher() : plain_(nullptr, EVP_MD_CTX_free), keyed_(nullptr, EVP_MAC_CTX_free) {}

Result<LineHasher> LineHasher::create(std::string_view key) {
  LineHasher hasher;
  if (key.empty()) {
    hasher.plain_.reset(EVP_MD_CTX_new());
    if (hasher.plain_ && EVP_DigestInit_ex2(hasher.plain_.get(), EVP_sha256(), nullptr) == 1) return hasher;
  } else {
    const std::unique_ptr<EVP_MAC, void (*)(EVP_MAC*)> hmac(EVP_MAC_fetch(nullptr, "HMAC", nullptr), EVP_MAC_free);
    if (hmac) hasher.keyed_.reset(EVP_MAC_CTX_new(hmac.get()));
    std::string digest = "SHA256";
    const std::array settings{OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest.data(), 0),
                              OSSL_PARAM_construct_end()};
    if (hasher.keyed_ && EVP_MAC_init(hasher.keyed_.get(), bytes_of(key), key.size(), settings.data()) == 1) {
      return hasher;
    }
  }
  return Error{Reason::bad_configuration, "OpenSSL offers no SHA-256 for the audit log; check its configuration"};
}

LineHash LineHasher::hash(std::string_view first, std::string_view second) {
  std::array<char, 32> sum{};
  auto* const out = reinterpret_cast<unsigned char*>(sum.data());
  std::size_t size = 0;
  const bool hashed = plain_ ? EVP_DigestInit_ex2(plain_.get(), nullptr, nullptr) == 1 &&
                                   EVP_DigestUpdate(plain_.get(), first.data(), first.size()) == 1 &&
                                   EVP_DigestUpdate(plain_.get(), second.data(), second.size()) == 1 &&
                                   EVP_DigestFinal_ex(plain_.get(), out, nullptr) == 1
                             : EVP_MAC_init(keyed_.get(), nullptr, 0, nullptr) == 1 &&
                                   EVP_MAC_update(keyed_.get(), bytes_of(first), first.size()) == 1 &&
                                   EVP_MAC_update(keyed_.get(), bytes_of(second), second.size()) == 1 &&
                                   EVP_MAC_final(keyed_.get(), out, &size, sum.size()) == 1;
  // create() has shown that the digest works, so only a lack of memory can fail here.
  if (!hashed) std::abort();
  LineHash link;
  write_hex({sum.data(), sum.size()}, link.digits.data());
  return link;
}

bool is_torn(std::string_view line) {
  line = line.substr(0, line.find('\0'));
  return line_opening.starts_with(line) || line.starts_with(line_opening);
}

std::optional<std::string_view> prev_of(std::string_view line) {
  constexpr std::string_view before = R"(,"prev":")";
  constexpr std::string_view after = R"("})";
  constexpr std::size_t ending_size = before.size() + sizeof LineHash::digits + after.size();
  if (line.size() < line_opening.size() + ending_size || !line.starts_with(line_opening)) return std::nullopt;
  const auto ending = line.substr(line.size() - ending_size);
  // A power cut can leave zeros inside a line.
  if (!ending.starts_with(before) || !ending.ends_with(after) || line.find('\0') != std::string_view::npos) {
    return std::nullopt;
  }
  return ending.substr(before.size(), sizeof LineHash::digits);
}

}  // namespace penstock::audit
