#include <algorithm>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/formats.hpp"
#include "policy/base/json.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/credentials/sources/refresh_chain.hpp"
#include "proxy/credentials/sources/signing_key.hpp"
#include "proxy/credentials/sources/table.hpp"

namespace penstock::credentials {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds longest_lifetime = 24h;

/// A token request, apart from the client's authentication.
struct Grant {
  std::string url;
  std::string form;
};

struct Answer {
  int status;
  boost::json::object body;

  std::string_view text(std::string_view name) const { return string_member(body, name).value_or(""); }
  bool refuses_client() const { return status == 401 || text("error") == "invalid_client"; }
};

/// Quotes only the members that explain, since another might be a token.
Result<Minted> token_in(const Answer& answer) {
  if (const std::string_view error = answer.text("error"); !error.empty() || answer.status / 100 != 2) {
    std::string message = fmt::format("the token endpoint answered {}", answer.status);
    for (const std::string_view words : {error, answer.text("error_description")}) {
      if (!words.empty()) message.append(": ").append(words);
    }
    return source_error(std::move(message));
  }
  const std::string_view token = answer.text("access_token");
  if (token.empty()) return source_error("the token endpoint's answer is not JSON with an access_token");
  Minted minted{.secret = Secret(token)};
  // Some issuers send 0 for a token that does not expire.
  if (const std::int64_t seconds = integer_member(answer.body, "expires_in").value_or(0); seconds > 0) {
    minted.lifetime = std::min(std::chrono::seconds(seconds), longest_lifetime);
  }
  return minted;
}

std::string_view type_of_token(std::string_view token) {
  const bool is_jwt = token.starts_with("eyJ") && std::ranges::count(token, '.') == 2;
  return is_jwt ? "urn:ietf:params:oauth:token-type:jwt" : "urn:ietf:params:oauth:token-type:access_token";
}

struct ServiceAccount {
  SigningKey key;
  std::string key_id;
  std::string name;
  std::string token_url;
};

class OAuth2 final : public TokenSource {
 public:
  explicit OAuth2(const policy::OAuth2Source& settings) : settings_(settings) {
    for (const std::string& scope : settings.scopes) scope_.append(scope_.empty() ? "" : " ").append(scope);
  }

  // Many issuers end the last access token when they refresh.
  bool is_per_subject() const override { return !settings_.refresh_token; }
  Status check(Context& context) override;
  net::Task<Result<Minted>> fetch(Context& context, const Subject& subject) override;

 private:
  Result<Secret> client_id(Context& context) const;
  Result<ServiceAccount> read_account(Context& context, const policy::SecretRef& reference) const;
  Result<Secret> open_chain(Context& context, const policy::SecretRef& reference);
  Grant new_grant(std::string_view type) const;
  Result<Grant> exchange_grant(Context& context, const policy::SecretRef& reference) const;
  Result<Grant> assertion_grant(Context& context, const policy::SecretRef& reference) const;
  Result<upstream::HttpRequest> request_for(Context& context, const Grant& grant, bool secret_in_form) const;
  net::Task<Result<Answer>> post(Context& context, const Grant& grant, bool secret_in_form) const;
  net::Task<Result<Answer>> ask(Context& context, const Grant& grant);
  net::Task<Result<Minted>> refresh(Context& context, const policy::SecretRef& reference);

  const policy::OAuth2Source& settings_;
  std::string scope_;
  RefreshChain chain_;
  std::optional<bool> secret_in_form_;  // Set once the issuer has accepted one way.
};

Result<Secret> OAuth2::client_id(Context& context) const {
  if (const auto* reference = std::get_if<policy::SecretRef>(&settings_.client_id)) return context.read(*reference);
  return Secret(std::get<std::string>(settings_.client_id));
}

/// From a key file as Google writes it, or from a bare PEM key and the client's id.
Result<ServiceAccount> OAuth2::read_account(Context& context, const policy::SecretRef& reference) const {
  const Result<Secret> content = context.read(reference);
  if (!content) return content.error();
  const Result<Secret> id = client_id(context);
  if (!id) return id.error();
  const boost::json::object file = parse_json_object(content->reveal()).value_or(boost::json::object());
  const Secret pem(string_member(file, "private_key").value_or(content->reveal()));
  if (Status known = context.make_known("private key", pem); !known) return known.error();
  Result<SigningKey> key = SigningKey::parse(pem.reveal(), describe(reference));
  if (!key) return key.error();

  ServiceAccount account{std::move(*key), std::string(string_member(file, "private_key_id").value_or("")),
                         std::string(string_member(file, "client_email").value_or(id->reveal())), settings_.token_url};
  if (account.token_url.empty()) account.token_url = string_member(file, "token_uri").value_or("");
  if (account.name.empty()) return source_error(describe(reference) + " has no client_email; add 'client_id'");
  if (account.token_url.empty()) return source_error(describe(reference) + " has no token_uri; add 'token_url'");
  return account;
}

/// Gives the chain's first token.
Result<Secret> OAuth2::open_chain(Context& context, const policy::SecretRef& reference) {
  Result<Secret> first = context.read(reference);
  if (!first) return first;
  if (Status opened = chain_.open(context, settings_.token_url, *first); !opened) return opened.error();
  return first;
}

Status OAuth2::check(Context& context) {
  if (settings_.service_account) {
    if (const auto account = read_account(context, *settings_.service_account); !account) return account.error();
  }
  if (settings_.refresh_token) {
    const Result<Secret> first = open_chain(context, *settings_.refresh_token);
    if (!first) return first.error();
    if (const Result<Secret> latest = chain_.latest(context, *first); !latest) return latest.error();
  }
  return {};
}

Grant OAuth2::new_grant(std::string_view type) const {
  Grant grant{.url = settings_.token_url};
  append_form_field(grant.form, "grant_type", type);
  if (!scope_.empty()) append_form_field(grant.form, "scope", scope_);
  if (!settings_.audience.empty()) append_form_field(grant.form, "audience", settings_.audience);
  for (const std::string& resource : settings_.resources) append_form_field(grant.form, "resource", resource);
  return grant;
}

Result<Grant> OAuth2::exchange_grant(Context& context, const policy::SecretRef& reference) const {
  const Result<Secret> token = context.read(reference);
  if (!token) return token.error();
  Grant grant = new_grant("urn:ietf:params:oauth:grant-type:token-exchange");
  const std::string_view type = settings_.subject_token_type;
  append_form_field(grant.form, "subject_token", token->reveal());
  append_form_field(grant.form, "subject_token_type", type.empty() ? type_of_token(token->reveal()) : type);
  append_form_field(grant.form, "requested_token_type", "urn:ietf:params:oauth:token-type:access_token");
  return grant;
}

Result<Grant> OAuth2::assertion_grant(Context& context, const policy::SecretRef& reference) const {
  const Result<ServiceAccount> account = read_account(context, reference);
  if (!account) return account.error();
  const Result<std::string> id = new_token_id();
  if (!id) return id.error();
  const WallTime now = context.clock().wall_time();
  boost::json::object claims{
      {"iss", account->name},
      {"sub", account->name},
      {"aud", account->token_url},
      {"iat", numeric_date(now - 10s)},
      {"exp", numeric_date(now + 3min)},
      {"jti", *id},
  };
  if (!scope_.empty()) claims["scope"] = scope_;  // Where Google looks for it.
  const Result<Secret> assertion = account->key.sign(boost::json::serialize(claims), account->key_id);
  if (!assertion) return assertion.error();
  if (Status known = context.make_known("assertion", *assertion); !known) return known.error();

  Grant grant = new_grant("urn:ietf:params:oauth:grant-type:jwt-bearer");
  grant.url = account->token_url;
  append_form_field(grant.form, "assertion", assertion->reveal());
  return grant;
}

Result<upstream::HttpRequest> OAuth2::request_for(Context& context, const Grant& grant, bool secret_in_form) const {
  upstream::HttpRequest request{.method = "POST", .url = grant.url, .body = grant.form};
  request.fields.add("Content-Type", "application/x-www-form-urlencoded");
  request.fields.add("Accept", "application/json");
  const Result<Secret> id = client_id(context);
  if (!id) return id.error();
  if (id->size() > 0 && (secret_in_form || !settings_.client_secret)) {
    append_form_field(request.body, "client_id", id->reveal());
  }
  if (!settings_.client_secret) return request;

  const Result<Secret> secret = context.read(*settings_.client_secret);
  if (!secret) return secret.error();
  if (secret_in_form) {
    append_form_field(request.body, "client_secret", secret->reveal());
    return request;
  }
  // RFC 6749 2.3.1 encodes each half first.
  const Secret login = seal(base64_encode(percent_encode(id->reveal()) + ':' + percent_encode(secret->reveal())));
  if (Status known = context.make_known("client login", login); !known) return known.error();
  request.fields.add("Authorization", fmt::format("Basic {}", login.reveal()));
  return request;
}

net::Task<Result<Answer>> OAuth2::post(Context& context, const Grant& grant, bool secret_in_form) const {
  Result<upstream::HttpRequest> request = request_for(context, grant, secret_in_form);
  if (!request) co_return request.error();
  const Result<upstream::HttpResponse> response = co_await context.send(std::move(*request));
  if (!response) co_return response.error();
  co_return Answer{response->status, parse_json_object(response->body).value_or(boost::json::object())};
}

/// An issuer must take the client's secret by HTTP Basic, but many take it only in the form.
net::Task<Result<Answer>> OAuth2::ask(Context& context, const Grant& grant) {
  const bool may_try_form = settings_.client_secret && !secret_in_form_.has_value();
  bool in_form = secret_in_form_.value_or(false);
  Result<Answer> answer = co_await post(context, grant, in_form);
  if (may_try_form && answer && (answer->refuses_client() || answer->text("error") == "invalid_request")) {
    in_form = true;
    answer = co_await post(context, grant, in_form);
  }
  if (answer && !answer->text("access_token").empty()) secret_in_form_ = in_form;
  co_return answer;
}

net::Task<Result<Minted>> OAuth2::refresh(Context& context, const policy::SecretRef& reference) {
  const Result<Secret> first = open_chain(context, reference);
  if (!first) co_return first.error();
  const Result<Descriptor> lock = co_await chain_.lock();
  if (!lock) co_return lock.error();
  const Result<Secret> token = chain_.latest(context, *first);
  if (!token) co_return token.error();

  Grant grant = new_grant("refresh_token");
  append_form_field(grant.form, "refresh_token", token->reveal());
  const Result<Answer> answer = co_await ask(context, grant);
  if (!answer) co_return answer.error();
  if (const std::string_view next = answer->text("refresh_token"); !next.empty() && !token->matches(next)) {
    if (Status kept = chain_.advance(context, next); !kept) co_return kept.error();
  }
  co_return token_in(*answer);
}

net::Task<Result<Minted>> OAuth2::fetch(Context& context, const Subject& /*subject*/) {
  if (settings_.refresh_token) co_return co_await refresh(context, *settings_.refresh_token);
  Result<Grant> grant = new_grant("client_credentials");
  if (settings_.subject_token) grant = exchange_grant(context, *settings_.subject_token);
  if (settings_.service_account) grant = assertion_grant(context, *settings_.service_account);
  if (!grant) co_return grant.error();
  const Result<Answer> answer = co_await ask(context, *grant);
  if (!answer) co_return answer.error();
  co_return token_in(*answer);
}

}  // namespace

std::unique_ptr<TokenSource> make_source(const policy::OAuth2Source& settings) {
  return std::make_unique<OAuth2>(settings);
}

}  // namespace penstock::credentials
