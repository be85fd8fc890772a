#include "policy/load/sections/source.hpp"

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "policy/load/values.hpp"
#include "policy/rules/credentials/credential_sources.hpp"
#include "policy/rules/url.hpp"

namespace penstock::policy::loader {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view a_reference = "{env: NAME}";

/// One source's keys. Every secret is read through it, so that none is missing from SourceSettings::secrets.
class Keys : public Fields {
 public:
  Keys(const Node& node, std::initializer_list<std::string_view> keys, const Context& context, SourceSettings& settings)
      : Fields(node, settings.name, keys), context_(context), settings_(settings) {
    if (const Node* plaintext = find("plaintext")) settings.plaintext = read_bool(*plaintext);
  }

  SecretRef secret(std::string_view key) const {
    return settings_.secrets.emplace_back(read_secret_ref(need(key, a_reference), key, context_));
  }
  std::optional<SecretRef> optional_secret(std::string_view key) const {
    return find(key) != nullptr ? std::optional(secret(key)) : std::nullopt;
  }
  std::string text(std::string_view key, std::string_view example) const {
    return std::string(read_text(need(key, example), fmt::format("a value such as {}", example)));
  }
  std::vector<std::string> texts(std::string_view key) const {
    std::vector<std::string> items;
    if (const Node* list = find(key)) {
      for (const Node* item : read_filled_list(*list, key)) items.emplace_back(read_text(*item, "a name"));
    }
    return items;
  }
  void duration(std::string_view key, Duration& place) const {
    if (const Node* node = find(key)) place = read_duration(*node);
  }
  void ttl(Duration& place) const {
    duration("ttl", place);
    if (place < 1s) fail(find("ttl")->position, "this lifetime is too short to use", "write 1s or more");
  }

  std::string url(std::string_view key) const {
    constexpr std::string_view form = "write it as https://HOST/PATH";
    const Node& node = need(key, "https://HOST/PATH");
    const std::string_view written = read_text(node, "a URL");
    const Url parts = parsed(node, Url::parse(written), "this is not a URL", form);
    const bool has_odd_bytes = printable(written) != written || written.find_first_of(" #") != std::string_view::npos;
    if (parts.websocket || has_odd_bytes || written.find("://") == std::string_view::npos) {
      fail(node.position, "this is not an issuer's URL", form);
    }
    const Host& host = parts.authority.host;
    const bool is_loopback = host.address() ? host.address()->is_loopback() : host.text() == "localhost";
    if (!parts.tls && !is_loopback && !settings_.plaintext) {
      fail(node.position, "secrets would travel to this issuer without TLS",
           "use https, or add 'plaintext: true' beside this key");
    }
    return std::string(written);
  }
  /// For a URL that paths are added to.
  std::string base_url(std::string_view key) const {
    std::string base = url(key);
    if (base.find('?') != std::string::npos) fail(find(key)->position, "this URL cannot have a query", "remove it");
    while (base.ends_with('/')) base.pop_back();
    return base;
  }

 private:
  const Context& context_;
  SourceSettings& settings_;
};

void read_command(const Node& node, const Context& context, SourceSettings& settings) {
  const Keys keys(node, {"argv", "ttl", "timeout"}, context, settings);
  CommandSource command{.directory = context.file.substr(0, context.file.rfind('/') + 1)};
  const Node& argv = keys.need("argv", "[gh, auth, token]");
  for (const Node* word : read_filled_list(argv, "argv")) {
    if (!word->is_scalar() || word->text.find('\0') != std::string::npos) {
      fail(word->position, "this is not an argument", "write it as text, in quotes");
    }
    command.argv.push_back(word->text);
  }
  if (argv.is_scalar() && argv.text.find(' ') != std::string::npos) {
    fail(argv.position, "no shell splits this into words", "write a list, as in [gh, auth, token]");
  }
  if (argv.is_list() && command.argv.front().starts_with("~/")) {
    command.argv.front() = read_file_path(*read_list(argv).front(), context);
  }
  keys.ttl(command.ttl);
  keys.duration("timeout", command.timeout);
  if (command.timeout > 25s) fail(keys.find("timeout")->position, "no request waits this long", "write 25s or less");
  settings.kind = std::move(command);
}

void read_oauth2(const Node& node, const Context& context, SourceSettings& settings) {
  const Keys keys(node,
                  {"token_url", "client_id", "client_secret", "scopes", "refresh_token", "subject_token",
                   "service_account", "audience", "resource", "subject_token_type", "plaintext"},
                  context, settings);
  OAuth2Source oauth2{.client_secret = keys.optional_secret("client_secret"),
                      .scopes = keys.texts("scopes"),
                      .refresh_token = keys.optional_secret("refresh_token"),
                      .subject_token = keys.optional_secret("subject_token"),
                      .service_account = keys.optional_secret("service_account")};
  constexpr std::string_view one_flow = "keep one of refresh_token, subject_token and service_account";
  if (oauth2.refresh_token) keys.forbid({"subject_token", "service_account"}, "starts a second flow", one_flow);
  if (oauth2.subject_token) keys.forbid({"service_account"}, "starts a second flow", one_flow);
  if (!oauth2.service_account || keys.find("token_url") != nullptr) oauth2.token_url = keys.url("token_url");
  if (!oauth2.refresh_token && !oauth2.subject_token && !oauth2.service_account)
    keys.need("client_secret", a_reference);
  if (oauth2.client_secret) keys.need("client_id", "my-client");
  if (const Node* id = keys.find("client_id"); id != nullptr && id->is_map()) {
    oauth2.client_id = keys.secret("client_id");
  } else if (id != nullptr) {
    oauth2.client_id = keys.text("client_id", "my-client");
  }
  if (keys.find("audience") != nullptr) oauth2.audience = keys.text("audience", "https://api.example.com");
  oauth2.resources = keys.texts("resource");
  if (!oauth2.subject_token) keys.forbid({"subject_token_type"}, "describes a subject token", "add 'subject_token'");
  if (keys.find("subject_token_type") != nullptr) {
    oauth2.subject_token_type = keys.text("subject_token_type", "urn:ietf:params:oauth:token-type:id_token");
  }
  settings.kind = std::move(oauth2);
}

void read_github_app(const Node& node, const Context& context, SourceSettings& settings) {
  const Keys keys(node,
                  {"app_id", "installation_id", "private_key", "repositories", "permissions", "api_url", "plaintext"},
                  context, settings);
  GitHubAppSource app{.app_id = keys.text("app_id", "12345"),
                      .installation_id = std::to_string(
                          read_count(keys.need("installation_id", "67890"), "an installation's id", UINT64_MAX / 2)),
                      .private_key = keys.secret("private_key"),
                      .repositories = keys.texts("repositories")};
  for (const std::string& repository : app.repositories) {
    if (is_made_of(repository, "_-.")) continue;
    fail(keys.find("repositories")->position, "this is not a repository's name", "write it without its owner");
  }
  if (const Node* permissions = keys.find("permissions")) {
    const std::vector<std::string_view> levels{"read", "write", "admin"};
    for (const auto& [name, level] : read_named(*permissions, "permissions")) {
      app.permissions.emplace(read_name(*name), levels[read_choice(*level, "level of access", levels)]);
    }
    if (app.permissions.empty()) {
      fail(permissions->position, "GitHub takes no permissions to mean all", "list some, as in {contents: read}");
    }
  }
  if (keys.find("api_url") != nullptr) app.api_url = keys.base_url("api_url");
  settings.kind = std::move(app);
}

// Every value in an IAM policy may be a string. Aliases can make the text huge, so it stops growing early.
void append_json(std::string& out, const Node& node) {
  if (out.size() > 16 * 1024) fail(node.position, "this session policy is too long", "AWS takes 2,048 characters");
  if (!node.is_list() && !node.is_map()) return append_json_string(out, node.text);
  out += node.is_list() ? '[' : '{';
  for (const Node* item : node.items) {
    append_json(out, *item);
    out += ',';
  }
  for (const auto& [key, value] : node.entries) {
    append_json(out, *key);
    out += ':';
    append_json(out, *value);
    out += ',';
  }
  if (out.back() == ',') out.pop_back();
  out += node.is_list() ? ']' : '}';
}

std::string read_session_policy(const Node& node) {
  if (node.is_scalar() && trim(node.text).starts_with('{')) return std::string(trim(node.text));
  if (!node.is_map())
    fail(node.position, "this is not a session policy", "write the IAM policy as a mapping or as JSON");
  std::string json;
  append_json(json, node);
  return json;
}

/// A regional endpoint in the role's partition. The global endpoint's tokens fail in regions that are off by default.
std::string default_sts_url(std::string_view role_arn) {
  if (role_arn.starts_with("arn:aws-cn:")) return "https://sts.cn-north-1.amazonaws.com.cn";
  if (role_arn.starts_with("arn:aws-us-gov:")) return "https://sts.us-gov-west-1.amazonaws.com";
  return "https://sts.us-east-1.amazonaws.com";
}

void read_aws(const Node& node, const Context& context, SourceSettings& settings) {
  const Keys keys(node,
                  {"access_key_id", "secret_access_key", "session_token", "role_arn", "web_identity_token",
                   "external_id", "session_policy", "ttl", "sts_url", "plaintext"},
                  context, settings);
  AwsSource aws{.web_identity_token = keys.optional_secret("web_identity_token")};
  if (aws.web_identity_token) {
    keys.forbid({"access_key_id", "secret_access_key", "session_token", "external_id"},
                "is not used with a web identity", "remove it");
  } else {
    aws.access_key_id = keys.secret("access_key_id");
    aws.secret_access_key = keys.secret("secret_access_key");
    aws.session_token = keys.optional_secret("session_token");
  }
  if (aws.web_identity_token || keys.find("role_arn") != nullptr) {
    aws.role_arn = keys.text("role_arn", "arn:aws:iam::123456789012:role/agent");
  } else {
    keys.forbid({"external_id", "session_policy", "ttl", "sts_url", "plaintext"}, "applies only to a role",
                "add 'role_arn'");
  }
  if (keys.find("external_id") != nullptr) aws.external_id = keys.text("external_id", "my-customer-id");
  if (const Node* policy = keys.find("session_policy")) aws.session_policy = read_session_policy(*policy);
  keys.duration("ttl", aws.ttl);
  if (aws.ttl < 15min || aws.ttl > 12h) {
    fail(keys.find("ttl")->position, "AWS gives no session of this length", "write a duration from 15m to 12h");
  }
  aws.sts_url = keys.find("sts_url") != nullptr ? keys.url("sts_url") : default_sts_url(aws.role_arn);
  settings.kind = std::move(aws);
}

void read_vault(const Node& node, const Context& context, SourceSettings& settings) {
  const Keys keys(node, {"address", "token", "path", "field", "plaintext"}, context, settings);
  VaultSource vault{keys.base_url("address"), keys.secret("token"), keys.text("path", "secret/data/app")};
  // The database engine's secrets all have the same fields.
  const bool is_a_login = vault.path.find("creds/") != std::string::npos;
  vault.field = is_a_login && keys.find("field") == nullptr ? "password" : keys.text("field", "api_key");
  vault.path.erase(0, vault.path.find_first_not_of('/'));
  if (vault.path.empty() || !is_made_of(vault.path, "/_-.~@:+=?&%")) {
    fail(keys.find("path")->position, "this is not a path in Vault", "write what follows /v1/, as in secret/data/app");
  }
  settings.kind = std::move(vault);
}

void read_jwt(const Node& node, const Context& context, SourceSettings& settings) {
  const Keys keys(node, {"key", "issuer", "audience", "ttl"}, context, settings);
  JwtSource jwt{keys.secret("key"), keys.text("issuer", "https://proxy.example.com"),
                keys.text("audience", "https://api.example.com")};
  keys.ttl(jwt.ttl);
  settings.kind = std::move(jwt);
}

void read_certificate(const Node& node, const Context& context, SourceSettings& settings) {
  const Keys keys(node, {"cert", "key"}, context, settings);
  SecretRef cert = read_secret_ref(keys.need("cert", "{file: client.pem}"), "cert", context);
  settings.kind = CertificateSource{std::move(cert), keys.secret("key")};
}

constexpr std::pair<std::string_view, void (*)(const Node&, const Context&, SourceSettings&)> readers[] = {
    {"command", read_command}, {"oauth2", read_oauth2}, {"github_app", read_github_app},   {"aws", read_aws},
    {"vault", read_vault},     {"jwt", read_jwt},       {"certificate", read_certificate},
};

}  // namespace

void read_source(const Node& node, const Context& context, Credential& credential) {
  // Anything else may be a pasted secret, which read_secret_ref takes care not to show.
  if (node.is_map() && !node.entries.empty() && !node.entries.front().value->is_null()) {
    const Fields fields(node, "source",
                        {"env", "file", "command", "oauth2", "github_app", "aws", "vault", "jwt", "certificate"});
    if (node.entries.size() != 1) fail(node.position, "a secret comes from exactly one place", "keep one source");
    for (const auto& [name, read] : readers) {
      if (const Node* keys = fields.find(name)) {
        SourceSettings settings{.name = std::string(name)};
        read(*keys, context, settings);
        credential.minted = std::make_shared<const SourceSettings>(std::move(settings));
        return;
      }
    }
  }
  credential.source = read_secret_ref(node, "source", context);
}

}  // namespace penstock::policy::loader
