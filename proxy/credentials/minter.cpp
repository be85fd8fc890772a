#include "proxy/credentials/minter.hpp"

#include <algorithm>
#include <variant>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/rules/credentials/credential_sources.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/os/file.hpp"

namespace penstock::credentials {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_lifetime = 24h * 365;
constexpr Duration widest_margin = 30s;
constexpr std::size_t max_cause_size = 500;

class Turn {
 public:
  Turn(std::size_t& calls, net::Signal& ended) : calls_(++calls), ended_(ended) {}
  Turn(const Turn&) = delete;
  ~Turn() {
    --calls_;
    ended_.notify();
  }

 private:
  std::size_t& calls_;
  net::Signal& ended_;
};

Caller caller_of(const Subject& subject) { return {subject.tool, subject.grant, subject.labels}; }

std::shared_ptr<const Token> only_to_revoke(Minted minted) {
  return std::make_shared<const Token>(
      Token{.minted = std::move(minted), .injection = {.value = Secret("")}, .expires = Instant::max()});
}

std::string describe_failure(const policy::Credential& credential, const std::string& cause) {
  // No policy has the name of a missing one, so it would mean nothing to the reader.
  if (credential.minted && std::holds_alternative<policy::MissingSource>(credential.minted->kind)) return cause;
  return fmt::format("credential '{}' is unavailable: {}", credential.name, cause);
}

Error too_slow() { return source_error("the source gave no answer within 30 s"); }

}  // namespace

template <class T, class Call>
net::Task<Result<T>> Minter::in_turn(const Call& call) {
  while (calls_ == max_calls_at_once) co_await call_ended_.wait();
  const Turn turn(calls_, call_ended_);
  net::Task<Result<T>> calling = call();
  co_return co_await calling;
}

Status Minter::check() {
  const Status checked = source_->check(*this);
  if (!checked) return Error{Reason::bad_configuration, cause_of(checked.error())};
  return {};
}

net::Task<std::shared_ptr<const Token>> Minter::mint(Subject subject) {
  const Instant began = clock().now();
  forget_expired();
  const auto fetch = [&] { return source_->fetch(*this, subject); };
  std::optional<Result<Minted>> fetched = co_await net::within(time_limit, in_turn<Minted>(fetch));
  if (!fetched) fetched.emplace(too_slow());
  const Result<std::shared_ptr<const Token>> token = *fetched ? adopt(**fetched, began) : fetched->error();

  const std::string cause = token ? "" : cause_of(token.error());
  if (std::exchange(reported_cause_, cause) != cause) {
    surroundings_.report(token ? fmt::format("credential '{}' is available again", credential_.name)
                               : describe_failure(credential_, cause));
  }
  MintEvent event{MintEvent::Kind::mint, credential_.name, caller_of(subject), clock().now() - began};
  if (!token) event.failure = cause;
  surroundings_.observe(event);
  if (!token && *fetched && (*fetched)->revocation) {
    // Or each retry would leave another lease behind.
    const std::shared_ptr<const Token> unused = only_to_revoke(std::move(**fetched));
    co_await try_to_revoke(subject, *unused, true);
  }
  co_return token ? *token : nullptr;
}

Result<std::shared_ptr<const Token>> Minter::adopt(Minted minted, Instant began) {
  const Duration lifetime = std::min(minted.lifetime.value_or(default_lifetime), longest_lifetime);
  if (lifetime <= 0s) return source_error("the token has already expired; check this machine's clock");
  if (minted.secret.size() == 0) return source_error("the secret is empty");
  Result<Injection> injection = make_injection(credential_.inject, minted.secret);
  if (!injection) return source_error("the secret " + injection.error().message);
  injection->key_id = minted.key_id;
  injection->session_token = minted.session_token;
  injection->identity = minted.identity;
  injection->user = minted.user;
  if (minted.revocation) injection->ends = began + lifetime;

  // After a reload, two minters may have one credential's name.
  static std::atomic<std::uint64_t> tokens = 0;
  std::string name = fmt::format("token {} of credential '{}'", ++tokens, credential_.name);
  Status added = surroundings_.known.add(name, minted.secret);
  for (const std::optional<Secret>* part : {&minted.key_id, &minted.session_token, &injection->encoded}) {
    if (!added || !*part) continue;
    added = fits_in_a_field(**part) ? surroundings_.known.add(name, **part)
                                    : source_error("a part of the secret holds a control character");
  }
  if (!added) {
    surroundings_.known.forget(name);
    return added.error();
  }
  if (++serial_ == 1 && minted.secret.size() < redaction::min_traffic_secret_size) {
    surroundings_.report(
        fmt::format("warning: credential '{}' is under {} bytes, so it is masked in logs but not in traffic",
                    credential_.name, redaction::min_traffic_secret_size));
  }
  const Instant expires = began + lifetime;
  // A database connection ends with its lease, so a new one is not given the last of it.
  const bool is_leased_user = injection->ends && !injection->user.empty();
  const Duration margin = is_leased_user ? lifetime / 4 : std::min(lifetime / 10, widest_margin);
  return std::make_shared<const Token>(Token{std::move(minted), std::move(*injection), std::move(name),
                                             expires - lifetime / 4, expires - margin, expires});
}

net::Task<> Minter::revoke(Subject subject, std::shared_ptr<const Token> token) {
  bool is_done = co_await try_to_revoke(subject, *token, true);
  if (is_done || revocations_retried_ == max_revocations_retried) co_return;
  ++revocations_retried_;
  for (Duration pause = 1s; !is_done && retries_; pause = std::min<Duration>(2 * pause, 1min)) {
    net::Task<> pausing = net::sleep_for(pause);
    net::Task<> stopping = until_stopped();
    co_await net::first_of(pausing, stopping);
    is_done = co_await try_to_revoke(subject, *token, false);
  }
  --revocations_retried_;
}

net::Task<bool> Minter::try_to_revoke(const Subject& subject, const Token& token, bool is_first) {
  // Its time starts with its turn, since thousands of grants may end at once.
  while (calls_ == max_calls_at_once) co_await call_ended_.wait();
  const Instant began = clock().now();
  if (began >= token.expires) co_return true;
  const auto call = [&] { return source_->revoke(*this, token.minted); };
  const std::optional<Status> revoked = co_await net::within(time_limit, in_turn<void>(call));
  const bool has_worked = revoked && *revoked;
  MintEvent event{MintEvent::Kind::revoke, credential_.name, caller_of(subject), clock().now() - began};
  std::string cause;
  if (!has_worked) {
    if (!is_first) co_return false;
    event.failure = cause = cause_of(revoked ? revoked->error() : too_slow());
    surroundings_.report(fmt::format("a token of credential '{}' could not be revoked: {}", credential_.name, cause));
  }
  surroundings_.observe(event);
  co_return has_worked;
}

void Minter::stop_retrying() {
  retries_ = false;
  stopped_.notify();
}

net::Task<> Minter::until_stopped() {
  while (retries_) co_await stopped_.wait();
}

void Minter::forget_expired() {
  const Instant now = clock().now();
  for (; !retired_.empty() && retired_.begin()->first <= now; retired_.erase(retired_.begin())) {
    surroundings_.known.forget(retired_.begin()->second);
  }
}

net::Task<> Minter::forget_regularly() {
  for (;;) {
    co_await net::sleep_for(1min);
    forget_expired();
  }
}

void Minter::retire(const Token& token) {
  retired_.emplace(std::max(token.expires, clock().now()) + known_after_expiry, token.known_as);
}

// Masked first, since half a secret would not be found.
std::string Minter::cause_of(const Error& error) const {
  const std::string cause = masked(error.message);
  return printable(std::string_view(cause).substr(0, max_cause_size)) + (cause.size() > max_cause_size ? "..." : "");
}

Result<Secret> Minter::read(const policy::SecretRef& reference) {
  return read_and_make_known(reference, surroundings_.known);
}

Status Minter::make_known(std::string_view label, const Secret& secret) {
  return surroundings_.known.add(fmt::format("the {} of credential '{}'", label, credential_.name), secret);
}

std::string Minter::masked(std::string_view text) const { return surroundings_.known.matcher()->masked_for_log(text); }

Result<std::string> Minter::state_directory() {
  Result<std::string> directory = penstock::state_directory();
  if (!directory) return directory;
  if (const Status made = make_private_directory(*directory); !made) return made.error();
  return directory;
}

net::Task<Result<upstream::HttpResponse>> Minter::send(upstream::HttpRequest request) {
  using upstream::Plaintext;
  return surroundings_.send(std::move(request),
                            credential_.minted->plaintext ? Plaintext::anywhere : Plaintext::loopback_only);
}

}  // namespace penstock::credentials
