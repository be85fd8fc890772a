#include "policy/base/formats.hpp"
#include "policy/rules/credentials/credential.hpp"
#include "proxy/credentials/logins/format.hpp"
#include "proxy/credentials/sources/source.hpp"
#include "proxy/os/file.hpp"

namespace penstock::credentials {
namespace {

constexpr std::size_t max_script = std::size_t{64} << 20;

struct Client {
  std::string id;
  std::string secret;
};

/// The value in `NAME = "value"`. Empty if the script has none.
std::string constant_in(std::string_view script, const std::string& name) {
  const std::string start = ' ' + name + " = ";
  for (auto at = script.find(start); at != std::string_view::npos; at = script.find(start)) {
    script.remove_prefix(at + start.size());
    if (!script.starts_with('"') && !script.starts_with('\'')) continue;
    return std::string(script.substr(1, script.substr(0, 256).find(script.front(), 1) - 1).substr(0, 256));
  }
  return {};
}

/// Google renews a token only for the client that got it, whose id and secret are in the program and not in the login.
std::optional<Client> client_of(const std::string& program) {
  const std::string real = real_path(program);
  if (real.empty()) return std::nullopt;
  const std::string directory = real.substr(0, real.rfind('/') + 1);
  std::vector<std::string> scripts = names_in(directory);
  scripts.emplace_back("../node_modules/@google/gemini-cli-core/dist/src/code_assist/oauth2.js");  // Not bundled.
  for (const std::string& name : scripts) {
    const Result<std::string> script = name.ends_with(".js") ? read_file(directory + name, max_script) : Error();
    if (!script) continue;
    Client client{constant_in(*script, "OAUTH_CLIENT_ID"), constant_in(*script, "OAUTH_CLIENT_SECRET")};
    if (!client.id.empty() && !client.secret.empty()) return client;
  }
  return std::nullopt;
}

class GeminiCli final : public LoginFormat {
 public:
  Tokens tokens_in(const boost::json::object& file) const override {
    return {secret_member(file, "access_token"), secret_member(file, "refresh_token"), secret_member(file, "id_token"),
            time_member(file, "expiry_date", std::chrono::milliseconds(1))};
  }

  boost::json::object placeholder_for(const boost::json::object& file, WallTime /*now*/) const override {
    boost::json::object placeholder = only(file, {"scope", "token_type"});
    placeholder["access_token"] = policy::credential_placeholder;
    placeholder["refresh_token"] = policy::credential_placeholder;
    placeholder["expiry_date"] = far_future * 1000;
    return placeholder;
  }

  // Gemini CLI takes none. This one keeps two runs apart.
  std::vector<LockName> locks(const std::string& directory) const override {
    return {{LockName::Kind::file, directory + "/oauth_creds.lock"}};
  }

  Result<upstream::HttpRequest> refresh_request(const policy::LoginSource& settings,
                                                const boost::json::object& file) const override {
    const std::optional<Client> client = client_of(settings.program);
    if (!client) {
      return source_error(
          "cannot find the installed Gemini CLI's OAuth client, which a refresh needs; put `gemini` on PATH");
    }
    upstream::HttpRequest request{.method = "POST", .url = "https://oauth2.googleapis.com/token"};
    request.fields.add("Content-Type", "application/x-www-form-urlencoded");
    append_form_field(request.body, "grant_type", "refresh_token");
    append_form_field(request.body, "refresh_token", tokens_in(file).refresh.reveal());
    append_form_field(request.body, "client_id", client->id);
    append_form_field(request.body, "client_secret", client->secret);
    return request;
  }

  void store(boost::json::object& file, const Tokens& fresh, WallTime /*now*/) const override {
    set_secret(file, "access_token", fresh.access);
    set_secret(file, "refresh_token", fresh.refresh);
    set_secret(file, "id_token", fresh.identity);
    if (fresh.expires) file["expiry_date"] = milliseconds_of(*fresh.expires);
  }
};

}  // namespace

const LoginFormat& gemini_cli_format() {
  static const GeminiCli format;
  return format;
}

}  // namespace penstock::credentials
