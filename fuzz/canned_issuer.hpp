#pragma once

#include <memory>
#include <string>

#include <openssl/pem.h>
#include <openssl/rsa.h>

#include "fuzz/choices.hpp"
#include "fuzz/target.hpp"
#include "proxy/credentials/sources/table.hpp"

namespace penstock::fuzz {

inline std::string new_rsa_key() {
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(EVP_RSA_gen(2048), EVP_PKEY_free);
  const std::unique_ptr<BIO, int (*)(BIO*)> pem(BIO_new(BIO_s_mem()), BIO_free);
  require(PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1, "no key");
  std::string text(BIO_ctrl_pending(pem.get()), '\0');
  BIO_read(pem.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

/// Gives one reply to every request of a source, with no network.
class CannedIssuer final : public credentials::Context {
 public:
  explicit CannedIssuer(upstream::HttpResponse reply) : reply_(std::move(reply)) {}

  const Clock& clock() const override { return system_clock(); }
  const std::string& credential_name() const override { return name_; }
  Result<Secret> read(const policy::SecretRef& reference) override {
    if (reference.name != "PEM") return Secret("made-up");
    static const std::string key = new_rsa_key();
    return Secret(key);
  }
  Status make_known(std::string_view /*label*/, const Secret& /*secret*/) override { return {}; }
  std::string masked(std::string_view text) const override { return std::string(text); }
  Result<std::string> state_directory() override { return credentials::source_error("there is none"); }
  net::Task<Result<upstream::HttpResponse>> send(upstream::HttpRequest /*request*/) override { co_return reply_; }

 private:
  upstream::HttpResponse reply_;
  std::string name_ = "c";
};

inline std::unique_ptr<credentials::TokenSource> choose_source(Choices& choices) {
  static const policy::SecretRef secret{.name = "SECRET"};
  static const policy::AwsSource aws{.role_arn = "role", .web_identity_token = secret, .sts_url = "https://a.test"};
  static const policy::OAuth2Source oauth2{.token_url = "https://a.test", .client_id = "id", .client_secret = secret};
  static const policy::VaultSource vault{.address = "https://a.test", .token = secret, .path = "p", .field = "key"};
  static const policy::GitHubAppSource app{
      .app_id = "1", .installation_id = "2", .private_key = {.name = "PEM"}, .api_url = "https://a.test"};
  // The last signs with RSA, which is slow.
  const std::size_t choice = choices.below(256);
  if (choice == 'g') return credentials::make_source(app);
  if (choice % 3 == 0) return credentials::make_source(aws);
  return choice % 3 == 1 ? credentials::make_source(oauth2) : credentials::make_source(vault);
}

/// A byte for the source, one for the status, and the body.
inline void check_issuer_reply(std::string_view input) {
  static constexpr int statuses[] = {200, 401, 404, 307};
  Choices choices(input);
  const std::unique_ptr<credentials::TokenSource> source = choose_source(choices);
  const int status = choices.among(statuses);
  CannedIssuer issuer({.status = status, .body = std::string(choices.rest())});
  const credentials::Subject subject{.tool = "t"};
  net::Task<Result<credentials::Minted>> fetching = source->fetch(issuer, subject);
  require(fetching.done(), "a source waits for nothing");
  const Result<credentials::Minted> minted = fetching.result();
  if (!minted) return require(minted.error().reason == Reason::credential_unavailable, "a failure has another reason");
  require(status == 200, "a refusal gave a token");
  const Duration lifetime = minted->lifetime.value_or(credentials::default_lifetime);
  require(lifetime > Duration::zero() && lifetime <= std::chrono::days(366), "a token's life is out of range");
}

}  // namespace penstock::fuzz
