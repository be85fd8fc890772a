#pragma once

#include <map>
#include <memory>
#include <string>

#include "policy/redaction/known_secrets.hpp"
#include "proxy/credentials/injection.hpp"
#include "proxy/credentials/mint_event.hpp"
#include "proxy/credentials/sources/source.hpp"
#include "proxy/net/signal.hpp"

namespace penstock::credentials {

/// A minted secret that the scanner knows. Immutable.
struct Token {
  Minted minted;
  Injection injection;
  std::string known_as;
  Instant renew_at;
  Instant usable_until;  // A little before it expires, so that it does not on the way.
  Instant expires;
};

/// Calls one credential's source within bounds, keeps the scanner informed, and tells the operator what happened.
/// It lives on the issuer thread.
class Minter final : public Context {
 public:
  static constexpr Duration time_limit = std::chrono::seconds(30);
  static constexpr Duration known_after_expiry = std::chrono::minutes(10);
  static constexpr std::size_t max_calls_at_once = 32;
  static constexpr std::size_t max_revocations_retried = 16384;

  /// What all minters share. It outlives them.
  struct Surroundings {
    redaction::KnownSecrets& known;
    const Clock& clock;
    std::function<void(const std::string&)> report;
    MintObserver observe;
    std::function<net::Task<Result<upstream::HttpResponse>>(upstream::HttpRequest, upstream::Plaintext)> send;
  };

  Minter(const policy::Credential& credential, std::unique_ptr<TokenSource> source, const Surroundings& surroundings)
      : credential_(credential), source_(std::move(source)), surroundings_(surroundings) {}

  bool is_per_subject() const { return source_->is_per_subject(); }
  /// Safe on any thread.
  bool is_outdated() const { return source_->is_outdated(clock()); }
  /// Before the issuer thread starts.
  Status check();
  /// Null if it failed.
  net::Task<std::shared_ptr<const Token>> mint(Subject subject);
  /// Tries until it works or the token expires.
  net::Task<> revoke(Subject subject, std::shared_ptr<const Token> token);
  /// Each revocation that has failed gets one last try, now.
  void stop_retrying();
  /// The token will not be used again. The scanner forgets it well after its expiry.
  void retire(const Token& token);
  /// Never ends.
  net::Task<> forget_regularly();

  const Clock& clock() const override { return surroundings_.clock; }
  const std::string& credential_name() const override { return credential_.name; }
  Result<Secret> read(const policy::SecretRef& reference) override;
  Status make_known(std::string_view label, const Secret& secret) override;
  std::string masked(std::string_view text) const override;
  Result<std::string> state_directory() override;
  net::Task<Result<upstream::HttpResponse>> send(upstream::HttpRequest request) override;

 private:
  template <class T, class Call>
  net::Task<Result<T>> in_turn(const Call& call);
  Result<std::shared_ptr<const Token>> adopt(Minted minted, Instant began);
  void forget_expired();
  /// False if it failed. Only a first failure is recorded and reported.
  net::Task<bool> try_to_revoke(const Subject& subject, const Token& token, bool is_first);
  net::Task<> until_stopped();
  std::string cause_of(const Error& error) const;

  const policy::Credential& credential_;
  std::unique_ptr<TokenSource> source_;
  const Surroundings& surroundings_;
  std::size_t calls_ = 0;
  net::Signal call_ended_;
  std::size_t revocations_retried_ = 0;
  bool retries_ = true;
  net::Signal stopped_;
  std::uint64_t serial_ = 0;
  std::multimap<Instant, std::string> retired_;  // As many as KnownSecrets::max_names allows.
  std::string reported_cause_;
};

}  // namespace penstock::credentials
