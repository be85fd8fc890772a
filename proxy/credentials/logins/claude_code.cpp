#include "policy/rules/credentials/credential.hpp"
#include "proxy/credentials/logins/format.hpp"
#include "proxy/os/file.hpp"

namespace penstock::credentials {
namespace {

constexpr std::string_view login_member = "claudeAiOauth";
constexpr std::string_view usual_client = "9d1c250a-e61b-44d9-88ed-5944d1962f5e";

class ClaudeCode final : public LoginFormat {
 public:
  Tokens tokens_in(const boost::json::object& file) const override {
    const boost::json::object& login = section(file, login_member);
    return {.access = secret_member(login, "accessToken"),
            .refresh = secret_member(login, "refreshToken"),
            .expires = time_member(login, "expiresAt", std::chrono::milliseconds(1))};
  }

  boost::json::object placeholder_for(const boost::json::object& file, WallTime /*now*/) const override {
    boost::json::object login = only(section(file, login_member), {"scopes", "subscriptionType", "rateLimitTier"});
    login["accessToken"] = policy::credential_placeholder;
    login["refreshToken"] = policy::credential_placeholder;
    login["expiresAt"] = far_future * 1000;
    boost::json::object placeholder;
    placeholder[login_member] = std::move(login);
    return placeholder;
  }

  std::vector<LockName> locks(const std::string& directory) const override {
    constexpr auto kind = LockName::Kind::directory;
    return {{kind, directory + "/.oauth_refresh.lock"},
            {kind, real_path(directory) + ".lock"},
            {kind, directory + "/.storage-write.lock"}};
  }

  Result<upstream::HttpRequest> refresh_request(const policy::LoginSource& /*settings*/,
                                                const boost::json::object& file) const override {
    return json_refresh_request("https://platform.claude.com/v1/oauth/token",
                                string_member(section(file, login_member), "clientId").value_or(usual_client),
                                tokens_in(file).refresh);
  }

  void store(boost::json::object& file, const Tokens& fresh, WallTime /*now*/) const override {
    boost::json::object& login = file[login_member].as_object();
    set_secret(login, "accessToken", fresh.access);
    set_secret(login, "refreshToken", fresh.refresh);
    if (fresh.expires) login["expiresAt"] = milliseconds_of(*fresh.expires);
  }
};

}  // namespace

const LoginFormat& claude_code_format() {
  static const ClaudeCode format;
  return format;
}

}  // namespace penstock::credentials
