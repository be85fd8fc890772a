#include "proxy/protocols/postgres/scram.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"

namespace penstock::pipeline::postgres {
namespace {

// PostgreSQL's default is 4,096. A server could otherwise keep a job thread for minutes.
constexpr std::uint64_t max_iterations = 1'000'000;

struct Key : std::array<unsigned char, SHA256_DIGEST_LENGTH> {
  ~Key() { OPENSSL_cleanse(data(), size()); }
  std::string base64() const { return base64_encode({reinterpret_cast<const char*>(data()), size()}); }
};

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

Key hmac(const Key& key, std::string_view text) {
  Key made{};
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes_of(text), text.size(), made.data(), nullptr);
  return made;
}

/// Removes NAME=VALUE from the front. Empty if another attribute is there.
std::string_view take_attribute(std::string_view& rest, std::string_view name) {
  const std::string_view attribute = take_until(rest, ',');
  return attribute.starts_with(name) ? attribute.substr(name.size()) : "";
}

}  // namespace

Scram::Scram(Binding binding, std::string channel, std::string nonce, std::string_view user)
    : header_(binding == Binding::used          ? "p=tls-server-end-point,,"
              : binding == Binding::not_offered ? "y,,"
                                                : "n,,"),
      channel_(binding == Binding::used ? std::move(channel) : ""),
      nonce_(std::move(nonce)),
      first_bare_(fmt::format("n={},r={}", user, nonce_)) {}

Status Scram::take_challenge(std::string_view challenge) {
  challenge_ = challenge;
  const std::string_view nonce = take_attribute(challenge, "r=");
  salt_ = base64_decode(take_attribute(challenge, "s=")).value_or("");
  iterations_ = parse_unsigned(take_attribute(challenge, "i=")).value_or(0);
  if (!nonce.starts_with(nonce_) || nonce == nonce_ || salt_.empty() || iterations_ == 0 ||
      iterations_ > max_iterations) {
    return Error{Reason::upstream_failed,
                 "the server's SCRAM challenge is malformed, or asks for over a million rounds"};
  }
  nonce_ = nonce;
  return {};
}

std::string Scram::answer(const Secret& password) {
  Key salted{};
  const std::string_view text = password.reveal();
  PKCS5_PBKDF2_HMAC(text.data(), static_cast<int>(text.size()), bytes_of(salt_), static_cast<int>(salt_.size()),
                    static_cast<int>(iterations_), EVP_sha256(), static_cast<int>(salted.size()), salted.data());
  const std::string unproved = fmt::format("c={},r={}", base64_encode(header_ + channel_), nonce_);
  const std::string transcript = fmt::format("{},{},{}", first_bare_, challenge_, unproved);
  proof_wanted_ = hmac(hmac(salted, "Server Key"), transcript).base64();

  const Key client = hmac(salted, "Client Key");
  Key stored{};
  SHA256(client.data(), client.size(), stored.data());
  Key proof = hmac(stored, transcript);
  std::ranges::transform(proof, client, proof.begin(), std::bit_xor());
  return fmt::format("{},p={}", unproved, proof.base64());
}

bool Scram::is_proved_by(std::string_view final_message) const {
  return !proof_wanted_.empty() && Secret(proof_wanted_).matches(take_attribute(final_message, "v="));
}

}  // namespace penstock::pipeline::postgres
