#include <fmt/format.h>

#include "policy/base/formats.hpp"
#include "policy/base/json.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/credentials/sources/signing_key.hpp"
#include "proxy/credentials/sources/table.hpp"

namespace penstock::credentials {
namespace {

using namespace std::chrono_literals;

constexpr Duration token_lifetime = 1h;

Error refusal(const upstream::HttpResponse& response) {
  const boost::json::object body = parse_json_object(response.body).value_or(boost::json::object());
  return source_error(fmt::format("GitHub answered {}: {}", response.status,
                                  string_member(body, "message").value_or("no reason given")));
}

Result<Minted> token_in(const upstream::HttpResponse& response, WallTime asked) {
  if (!response.ok()) return refusal(response);
  const boost::json::object body = parse_json_object(response.body).value_or(boost::json::object());
  const std::string_view token = string_member(body, "token").value_or("");
  const std::optional<WallTime> expiry = parse_iso_time(string_member(body, "expires_at").value_or(""));
  if (token.empty() || !expiry) return source_error("GitHub's answer lacks `token` or `expires_at`; check api_url");
  if (*expiry <= asked) return source_error("GitHub's token has expired already; check this machine's clock");
  return Minted{.secret = Secret(token),
                .lifetime = std::min<Duration>(*expiry - asked, token_lifetime),
                .revocation = Secret(token)};
}

class GitHubApp final : public TokenSource {
 public:
  explicit GitHubApp(const policy::GitHubAppSource& settings) : settings_(settings) {}

  bool is_per_subject() const override { return true; }

  Status check(Context& context) override {
    if (const Result<SigningKey> key = read_key(context); !key) return key.error();
    return {};
  }

  net::Task<Result<Minted>> fetch(Context& context, const Subject& /*subject*/) override {
    const WallTime now = context.clock().wall_time();
    const Result<Secret> proof = app_token(context, now);
    if (!proof) co_return proof.error();
    upstream::HttpRequest request =
        call("POST", fmt::format("/app/installations/{}/access_tokens", settings_.installation_id), *proof);
    request.fields.add("Content-Type", "application/json");
    request.body = narrowing();
    const Result<upstream::HttpResponse> response = co_await context.send(std::move(request));
    if (!response) co_return response.error();
    co_return token_in(*response, now);
  }

  net::Task<Status> revoke(Context& context, const Minted& minted) override {
    upstream::HttpRequest request = call("DELETE", "/installation/token", minted.secret);
    const Result<upstream::HttpResponse> response = co_await context.send(std::move(request));
    if (!response) co_return response.error();
    const bool is_dead = response->ok() || response->status == 401;
    co_return is_dead ? Status() : Status(refusal(*response));
  }

 private:
  Result<SigningKey> read_key(Context& context) const {
    Result<SigningKey> key = SigningKey::read(context, settings_.private_key);
    if (!key || key->is_rsa()) return key;
    return source_error(describe(settings_.private_key) + " must hold the RSA key that GitHub made for the app");
  }

  /// GitHub refuses a token from its future, or one that ends over ten minutes ahead: allow a minute's drift each way.
  Result<Secret> app_token(Context& context, WallTime now) const {
    const Result<SigningKey> key = read_key(context);
    if (!key) return key.error();
    const boost::json::object claims{
        {"iss", settings_.app_id}, {"iat", numeric_date(now - 1min)}, {"exp", numeric_date(now + 9min)}};
    Result<Secret> token = key->sign(boost::json::serialize(claims), "");
    if (!token) return token;
    if (Status known = context.make_known("app token", *token); !known) return known.error();
    return token;
  }

  upstream::HttpRequest call(std::string method, std::string_view path, const Secret& bearer) const {
    upstream::HttpRequest request{.method = std::move(method), .url = settings_.api_url + std::string(path)};
    request.fields.add("Accept", "application/vnd.github+json");
    request.fields.add("Authorization", fmt::format("Bearer {}", bearer.reveal()));
    return request;
  }

  std::string narrowing() const {
    boost::json::object body;
    if (const auto& names = settings_.repositories; !names.empty()) {
      body["repositories"] = boost::json::array(names.begin(), names.end());
    }
    boost::json::object levels;
    for (const auto& [name, level] : settings_.permissions) levels[name] = level;
    if (!levels.empty()) body["permissions"] = std::move(levels);
    return boost::json::serialize(body);
  }

  const policy::GitHubAppSource& settings_;
};

}  // namespace

std::unique_ptr<TokenSource> make_source(const policy::GitHubAppSource& settings) {
  return std::make_unique<GitHubApp>(settings);
}

}  // namespace penstock::credentials
