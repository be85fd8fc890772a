#include <algorithm>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/formats.hpp"
#include "policy/base/text.hpp"
#include "policy/rules/credentials/credential.hpp"
#include "proxy/credentials/logins/format.hpp"
#include "proxy/credentials/sources/signing_key.hpp"

namespace penstock::credentials {
namespace {

constexpr std::string_view usual_issuer = "https://auth.openai.com";
constexpr std::string_view usual_client = "app_EMoamEEZ73f0CkXaXp7hrann";
constexpr std::string_view account_claim = "https://api.openai.com/auth";

/// Empty unless the token is a JWT.
boost::json::object claims_of(const Secret& token) {
  std::string_view rest = token.reveal();
  take_until(rest, '.');
  std::string payload(take_until(rest, '.'));
  std::ranges::replace(payload, '-', '+');
  std::ranges::replace(payload, '_', '/');
  payload.append((4 - payload.size() % 4) % 4, '=');
  return parse_json_object(base64_decode(payload).value_or("")).value_or(boost::json::object());
}

/// Codex reads its plan and workspace from a token's claims, and checks no signature.
std::string unsigned_token_like(const Secret& token) {
  const boost::json::object real = claims_of(token);
  boost::json::object claims = only(real, {"email"});
  claims["exp"] = far_future;
  claims[account_claim] =
      only(section(real, account_claim), {"chatgpt_plan_type", "chatgpt_account_id", "chatgpt_account_user_id",
                                          "chatgpt_user_id", "user_id", "chatgpt_account_is_fedramp"});
  return fmt::format("{}.{}.{}", base64url(R"({"alg":"none"})"), base64url(to_json(claims)),
                     policy::credential_placeholder);
}

class Codex final : public LoginFormat {
 public:
  Tokens tokens_in(const boost::json::object& file) const override {
    const boost::json::object& login = section(file, "tokens");
    Tokens tokens{secret_member(login, "access_token"), secret_member(login, "refresh_token"),
                  secret_member(login, "id_token")};
    tokens.expires = time_member(claims_of(tokens.access), "exp", std::chrono::seconds(1));
    return tokens;
  }

  boost::json::object placeholder_for(const boost::json::object& file, WallTime now) const override {
    const Tokens real = tokens_in(file);
    boost::json::object login = only(section(file, "tokens"), {"account_id"});
    login["id_token"] = unsigned_token_like(real.identity);
    login["access_token"] = unsigned_token_like(real.access);
    login["refresh_token"] = policy::credential_placeholder;
    return {{"auth_mode", "chatgpt"}, {"tokens", std::move(login)}, {"last_refresh", format_iso_time(now)}};
  }

  std::vector<LockName> locks(const std::string& directory) const override {
    return {{LockName::Kind::file, directory + "/auth.lock"}};
  }

  Result<upstream::HttpRequest> refresh_request(const policy::LoginSource& /*settings*/,
                                                const boost::json::object& file) const override {
    const boost::json::object& origin = section(section(file, "tokens"), "oauth_provenance");
    std::string_view issuer = string_member(origin, "issuer").value_or(usual_issuer);
    while (issuer.ends_with('/')) issuer.remove_suffix(1);
    return json_refresh_request(fmt::format("{}/oauth/token", issuer),
                                string_member(origin, "client_id").value_or(usual_client), tokens_in(file).refresh);
  }

  void store(boost::json::object& file, const Tokens& fresh, WallTime now) const override {
    boost::json::object& login = file["tokens"].as_object();
    set_secret(login, "access_token", fresh.access);
    set_secret(login, "refresh_token", fresh.refresh);
    set_secret(login, "id_token", fresh.identity);
    file["last_refresh"] = format_iso_time(now);
  }
};

}  // namespace

const LoginFormat& codex_format() {
  static const Codex format;
  return format;
}

}  // namespace penstock::credentials
